import { spawn } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { chmod, chown, mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { distFile } from "@fnq/assets";
import type { Egress } from "@fnq/egress";
import { EgressProxy } from "@fnq/egress/proxy";
import type { Sandbox } from "../provider.ts";
import type { ProviderConfig, ServerConfig } from "../session/server-config.ts";
import { Session } from "../session/session.ts";
import { bubblewrap, type Mount, ROOT } from "./bubblewrap.ts";
import type { Toolchain } from "./toolchain.ts";

/** Each run's own /tmp covers it, so only the router can reach it. */
const PROXY_SOCKET = "/tmp/proxy";
/** Where the worker is told to trust a private authority, its sandboxes do too. */
const TRUST_SETTINGS = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"];
const EXIT_GRACE_MS = 2000;

export interface LocalServer {
  tools: Toolchain;
  configure(base: ProviderConfig): ServerConfig;
  mounts: Mount[];
  egress: Pick<Egress, "resolve">;
  startTimeoutMs: number;
}

function ownFiles(): { mounts: Mount[]; environment: Record<string, string> } {
  const programs = realpathSync(distFile("sandbox"));
  const mounts: Mount[] = [
    { from: programs, to: `${ROOT}/programs` },
    ...["passwd", "hosts"].map((name) => ({ from: join(programs, "etc", name), to: `/etc/${name}` })),
  ];
  const environment: Record<string, string> = {};
  for (const name of TRUST_SETTINGS) {
    const file = process.env[name];
    if (!file || !existsSync(file)) continue;
    environment[name] = `${ROOT}/trust/${name}.pem`;
    mounts.push({ from: realpathSync(file), to: environment[name] });
  }
  return { mounts, environment };
}

/** Starts a session's server under bubblewrap, with a proxy of its own. */
export async function startLocalServer(server: LocalServer, signal: AbortSignal): Promise<Sandbox> {
  const { tools } = server;
  const proxy = new EgressProxy(server.egress);
  const folder = await realpath(await mkdtemp(join(tmpdir(), "fnq-proxy-")));
  let close = async (): Promise<void> => proxy.close();
  try {
    const socket = join(folder, "socket");
    await proxy.listen(socket);
    if (tools.user !== undefined) {
      await Promise.all([chown(socket, tools.user, tools.user), chmod(socket, 0o600)]);
      await chmod(folder, 0o711);
    }
    const { mounts, environment } = ownFiles();
    const base = { root: ROOT, user: 1000, seal: false, proxySocket: PROXY_SOCKET, environment };
    const session = new Session(server.configure(base), server.startTimeoutMs);
    const { program, args, options } = bubblewrap(
      tools,
      [...mounts, ...server.mounts, { from: socket, to: PROXY_SOCKET }],
      [tools.python, "-I", "-u", "-X", "utf8", `${ROOT}/programs`],
    );

    // Ctrl-C is for the worker, which drains first. The server ends when its stdin closes.
    const child = spawn(program, args, { ...options, detached: true });
    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8").on("data", (text: string) => session.stdout(text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => session.stderr(text));
    child.on("error", (error) => session.stderr(error.message));
    const exited = new Promise<void>((resolve) => {
      child.once("close", (code, cause) =>
        resolve(session.exited(`its server ended with ${cause ?? `status ${code}`}.`)),
      );
    });
    close = async () => {
      session.end("it was closed.");
      child.stdin.destroy();
      const timer = setTimeout(() => child.kill("SIGKILL"), EXIT_GRACE_MS);
      await exited;
      clearTimeout(timer);
      proxy.close();
    };
    await session.start({ send: (text) => child.stdin.write(text) }, signal);
    return { session, expiresAt: Infinity, close };
  } catch (error) {
    await close();
    throw error;
  } finally {
    // The sandbox's mount keeps the socket, so a worker that is killed leaves no file behind.
    await rm(folder, { recursive: true, force: true });
  }
}
