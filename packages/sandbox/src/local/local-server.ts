import { spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { distFile } from "@fnq/assets";
import type { Opening, Sandbox } from "../provider.ts";
import type { ProviderConfig, ServerConfig } from "../session/server-config.ts";
import { Session } from "../session/session.ts";
import { trustedCertificates } from "../trusted-certificates.ts";
import { bubblewrap, type Mount, ROOT } from "./bubblewrap.ts";
import type { Toolchain } from "./toolchain.ts";

const EXIT_GRACE_MS = 2000;

export interface LocalServer {
  tools: Toolchain;
  configure(base: ProviderConfig): ServerConfig;
  mounts: Mount[];
  startTimeoutMs: number;
}

/** Starts a session's server under bubblewrap. */
export async function startLocalServer(
  { tools, configure, mounts, startTimeoutMs }: LocalServer,
  { signal, measured }: Pick<Opening, "signal" | "measured">,
): Promise<Sandbox> {
  const programs = realpathSync(distFile("sandbox"));
  const { files, environment } = trustedCertificates(ROOT);
  const { program, args, options } = bubblewrap(
    tools,
    [
      { from: programs, to: `${ROOT}/programs` },
      ...["passwd", "hosts"].map((name) => ({ from: join(programs, "etc", name), to: `/etc/${name}` })),
      ...files.map(({ from, to }) => ({ from: realpathSync(from), to })),
      ...mounts,
    ],
    [tools.python, "-I", "-u", "-X", "utf8", `${ROOT}/programs`],
  );
  const config = configure({ root: ROOT, user: 1000, seal: false, sessionMb: null, environment });
  const session = new Session(config, startTimeoutMs, measured);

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
  const close = async (): Promise<void> => {
    session.end("it was closed.");
    child.stdin.destroy();
    const timer = setTimeout(() => child.kill("SIGKILL"), EXIT_GRACE_MS);
    await exited;
    clearTimeout(timer);
  };
  try {
    await session.start((data) => child.stdin.write(data), signal);
    return { session, expiresAt: Infinity, close };
  } catch (error) {
    await close();
    throw error;
  }
}
