// A pip index and an npm registry on loopback, both behind credentials, with packages that are built here.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { type Environment, type Route, type TestServer, useServer } from "./harness.ts";

export const PASSWORD = "index-password-1234";
export const TOKEN = "registry-token-5678";

const WHEELS: Record<string, { code: string; needs?: string }> = {
  greeter: { code: "import shouter\ndef greet(name):\n    return shouter.shout('hi ' + name)", needs: "shouter" },
  shouter: { code: "def shout(text):\n    return text.upper()" },
  heavy: { code: "import os\nprint('loading')\nloaded_by = os.urandom(8).hex()" },
};
const TARBALLS: Record<string, { manifest: object; code: string; more?: Record<string, string> }> = {
  doubler: {
    manifest: { scripts: { postinstall: "echo 'exports.scripted = true' >> index.js" } },
    code: "exports.double = (n) => n * 2;\nexports.fail = () => { throw new RangeError('from the package') };\n",
  },
  "only-module": { manifest: { type: "module", exports: { import: "./index.js" } }, code: "export default 'esm';" },
  // As in lodash, its names are only known once it has run.
  toolbox: {
    manifest: {},
    code: "module.exports = Object.assign(() => 'called', { ['ch' + 'unk']: 'chunk' });",
    more: {
      "plugin/utc.js": "module.exports = 'utc';",
      "locale/index.js": "exports['e' + 'n'] = 'en';",
      "compiled.js": "Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 'compiled';",
      "wrapper.mjs": "export { default } from './index.js'; export const chunk = 'wrapped';",
      "units.json": '{ "km": 1000 }',
    },
  },
  "needs-script": {
    manifest: { scripts: { postinstall: "node generate.js" } },
    code: "module.exports = require('./generated.js');",
    more: { "lazy.js": "exports.run = () => require('fs').readFileSync(__dirname + '/bin/tool');" },
  },
  "only-require": { manifest: { exports: { require: "./index.js" } }, code: "exports.name = 'required';" },
};

function archive(kind: "wheel" | "tarball", files: Record<string, string>): Buffer {
  return execFileSync("python3", [join(import.meta.dirname, "build-package.py"), kind, JSON.stringify(files)]);
}

function guarded(expected: string, route: Route): Route {
  return (response, query, request) =>
    request.headers.authorization === expected ? route(response, query, request) : response.writeHead(401).end();
}

export async function useRegistry(): Promise<TestServer & { settings: Environment }> {
  const routes: Record<string, Route> = {};
  const basic = `Basic ${btoa(`ci:${PASSWORD}`)}`;
  for (const [name, { code, needs }] of Object.entries(WHEELS)) {
    const file = `/files/${name}-1.0-py3-none-any.whl`;
    const files = {
      [`${name}.py`]: code,
      [`${name}-1.0.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1.0\n${needs ? `Requires-Dist: ${needs}\n` : ""}`,
      [`${name}-1.0.dist-info/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      [`${name}-1.0.dist-info/RECORD`]: "",
    };
    routes[file] = guarded(basic, (response) => response.end(archive("wheel", files)));
    routes[`/simple/${name}/`] = guarded(basic, (response) =>
      response.setHeader("content-type", "text/html").end(`<a href="${file}">${name}</a>`),
    );
  }
  routes["/simple/source-only/"] = (response) =>
    response.setHeader("content-type", "text/html").end(`<a href="/files/source-only-1.0.tar.gz">source</a>`);
  routes["/simple/stalls/"] = () => {};
  for (const path of ["/simple/absent/", "/npm/absent"]) routes[path] = (response) => response.writeHead(404).end();

  for (const [name, { manifest, code, more = {} }] of Object.entries(TARBALLS)) {
    const file = `/npm/${name}/-/${name}-1.0.0.tgz`;
    const described = { name, version: "1.0.0", ...manifest };
    const contents = Object.entries({ "package.json": JSON.stringify(described), "index.js": code, ...more });
    const files = Object.fromEntries(contents.map(([path, text]) => [`package/${path}`, text]));
    routes[file] = guarded(`Bearer ${TOKEN}`, (response) => response.end(archive("tarball", files)));
    routes[`/npm/${name}`] = guarded(`Bearer ${TOKEN}`, (response) => {
      const versions = { "1.0.0": { ...described, dist: { tarball: server.url + file } } };
      response.end(JSON.stringify({ name, versions, "dist-tags": { latest: "1.0.0" } }));
    });
  }

  const server = await useServer(routes);
  const settings = {
    SANDBOX_PIP_INDEX_URL: `http://ci:${PASSWORD}@${server.host}/simple/`,
    SANDBOX_NPM_REGISTRY: `${server.url}/npm/`,
    SANDBOX_NPM_TOKEN: TOKEN,
    SANDBOX_PRELOAD: "heavy",
  };
  return { ...server, settings };
}
