import type { CommandHandle, Sandbox as Machine } from "e2b";
import type { ServerConfig } from "../session/server-config.ts";
import { type ServerInput, Session } from "../session/session.ts";
import type { E2bAccount } from "./e2b-account.ts";

/** Where an E2B sandbox holds fnq's own files. */
export const ROOT = "/opt/fnq";
const REQUEST_BYTES = 1024 * 1024;

/** Each write is a request, and requests may overtake each other. So one is made at a time, with all that waits. */
class Stdin implements ServerInput {
  readonly #command: CommandHandle<undefined>;
  readonly #failed: (error: unknown) => void;
  #unsent: string[] = [];
  #sending = false;

  constructor(command: CommandHandle<undefined>, failed: (error: unknown) => void) {
    this.#command = command;
    this.#failed = failed;
  }

  send(text: string): void {
    this.#unsent.push(text);
    if (!this.#sending) this.#flush().catch(this.#failed);
  }

  async #flush(): Promise<void> {
    this.#sending = true;
    while (this.#unsent.length > 0) {
      const bytes = Buffer.concat(this.#unsent.splice(0).map((text) => Buffer.from(text)));
      for (let at = 0; at < bytes.length; at += REQUEST_BYTES) {
        await this.#command.sendStdin(bytes.subarray(at, at + REQUEST_BYTES));
      }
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
  { account, startTimeoutMs, signal }: { account: E2bAccount; startTimeoutMs: number; signal: AbortSignal },
): Promise<E2bServer> {
  const session = new Session(config, startTimeoutMs);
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
    await session.start(new Stdin(command, failed), signal);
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
