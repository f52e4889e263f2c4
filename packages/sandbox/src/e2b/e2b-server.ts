import type { Sandbox as Machine } from "e2b";
import type { Opening } from "../provider.ts";
import type { ServerConfig } from "../session/server-config.ts";
import { Session } from "../session/session.ts";
import type { E2bAccount } from "./e2b-account.ts";

/** Where an E2B sandbox holds fnq's own files. */
export const ROOT = "/opt/fnq";
const MESSAGE_BYTES = 1024 * 1024;

/**
 * A server's stdin, which carries code, inputs, secrets and registry tokens. E2B logs the whole request of `sendStdin`
 * and keeps it, but not what is streamed. Requests may overtake each other, so one stream is sent at a time, with all
 * that waits. Its end is E2B's receipt, which a stream that stayed open would never give.
 */
class Stdin {
  readonly #machine: Machine;
  readonly #pid: number;
  readonly #failed: (error: unknown) => void;
  #unsent: (string | Uint8Array)[] = [];
  #sending = false;

  constructor(machine: Machine, pid: number, failed: (error: unknown) => void) {
    this.#machine = machine;
    this.#pid = pid;
    this.#failed = failed;
  }

  send(data: string | Uint8Array): void {
    this.#unsent.push(data);
    if (!this.#sending) this.#flush().catch(this.#failed);
  }

  async #flush(): Promise<void> {
    this.#sending = true;
    while (this.#unsent.length > 0) {
      const bytes = Buffer.concat(
        this.#unsent.splice(0).map((data) => (typeof data === "string" ? Buffer.from(data) : data)),
      );
      // The session's own timers notice a sandbox that has stopped answering.
      const stream = this.#machine.commands.streamInput(this.#pid, { timeoutMs: 0 });
      for (let at = 0; at < bytes.length; at += MESSAGE_BYTES)
        await stream.send(bytes.subarray(at, at + MESSAGE_BYTES));
      await stream.close();
    }
    this.#sending = false;
  }
}

export interface E2bServer {
  session: Session;
  /** Resolves when the server has exited, and with it every process that it started. */
  stop(): Promise<void>;
}

/** Starts a session's server as one long command. It starts as root, to become a user with no sudo. */
export async function startE2bServer(
  machine: Machine,
  config: ServerConfig,
  { account, startTimeoutMs, signal, measured }: Opening & { account: E2bAccount; startTimeoutMs: number },
): Promise<E2bServer> {
  const session = new Session(config, startTimeoutMs, measured);
  const prepare = `mkdir -p ${config.writable ?? ROOT} && chmod a+rx ${ROOT} && chmod -R a+rX ${ROOT}/programs && `;
  const command = await machine.commands.run(`${prepare}exec python3 -I -u -X utf8 ${ROOT}/programs`, {
    background: true,
    user: "root",
    stdin: true,
    timeoutMs: 0,
    // Otherwise every run's output would stay in the worker's memory for as long as the session lives.
    retainOutput: false,
    onStdout: (text) => session.stdout(text),
    onStderr: (text) => session.stderr(text),
  });
  const failed = (error: unknown): void => {
    if (session.alive) session.exited(command.exitCode === undefined ? account.report(error).why : "its server ended.");
  };
  const exited = command.wait().then(() => session.exited("its server ended."), failed);
  try {
    const stdin = new Stdin(machine, command.pid, failed);
    await session.start((data) => stdin.send(data), signal);
  } catch (error) {
    await command.disconnect();
    throw error;
  }
  let stopping = false;
  void session.ended.then(() => (stopping ? undefined : command.disconnect()));
  return {
    session,
    async stop() {
      stopping = true;
      session.end("it was closed.");
      await command.kill();
      const timer = setTimeout(() => void command.disconnect(), startTimeoutMs);
      await exited;
      clearTimeout(timer);
    },
  };
}
