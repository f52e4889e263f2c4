// An npm registry on loopback, behind a token, with packages that are built here.
import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { type Route, type TestServer, useServer } from "../../executor/test/harness.ts";

export const TOKEN = "registry-token-1234";
const BLOCK = 512;

export interface TestPackage {
  manifest?: object;
  /** A file's text, or where a symbolic link leads. */
  files: Record<string, string | { link: string }>;
  /** The registry answers for it only once this has resolved. */
  held?: Promise<void>;
}

function tarball(files: TestPackage["files"]): Buffer {
  const entries = Object.entries(files).flatMap(([name, content]) => {
    const body = Buffer.from(typeof content === "string" ? content : "");
    const kind =
      typeof content === "string"
        ? { type: "File" as const }
        : { type: "SymbolicLink" as const, linkpath: content.link };
    const head = Buffer.alloc(BLOCK);
    new Header({ path: `package/${name}`, size: body.length, mode: 0o644, ...kind }).encode(head);
    return [head, body, Buffer.alloc((BLOCK - (body.length % BLOCK)) % BLOCK)];
  });
  return gzipSync(Buffer.concat([...entries, Buffer.alloc(2 * BLOCK)]));
}

export async function useRegistry(
  packages: Record<string, TestPackage>,
): Promise<TestServer & { settings: Record<string, string> }> {
  const routes: Record<string, Route> = { "/absent": (response) => response.writeHead(404).end() };
  for (const [name, { manifest, files, held }] of Object.entries(packages)) {
    const described = { name, version: "1.0.0", ...manifest };
    const serve = (path: string, body: () => Buffer | string): void => {
      routes[path] = async (response, _query, { headers }) => {
        await held;
        return headers.authorization === `Bearer ${TOKEN}` ? response.end(body()) : response.writeHead(401).end();
      };
    };
    serve(`/${name}.tgz`, () => tarball({ "package.json": JSON.stringify(described), ...files }));
    serve(`/${name}`, () => {
      const versions = { "1.0.0": { ...described, dist: { tarball: `${server.url}/${name}.tgz` } } };
      return JSON.stringify({ name, versions, "dist-tags": { latest: "1.0.0" } });
    });
  }
  const server = await useServer(routes);
  return { ...server, settings: { SANDBOX_NPM_REGISTRY: server.url, SANDBOX_NPM_TOKEN: TOKEN } };
}
