import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { StartError } from "@fnq/settings/start-error";
import { Redis } from "ioredis";

const SOCKET = "redis.sock";
/** The kernel's limit on a socket's path is a little more. */
const MAX_SOCKET_PATH = 100;

/** Redis ends when our end of its pipe closes, which happens however this process ends. */
const TIED_TO_PARENT = 'exec 3<&0; (read -r _ <&3; kill "$$") >/dev/null 2>&1 & exec redis-server "$@"';

/** A `redis-server` that belongs to this process: on a Unix socket, with an append-only file in a folder. */
export class PrivateRedis {
  readonly socket: string;
  readonly #dir: string;
  /** Holds a link to the folder, when the folder's own path is too long for a socket. */
  readonly #shortcut: string | undefined;
  #child: ChildProcess | undefined;
  #exited: Promise<unknown> = Promise.resolve();

  constructor(dir: string) {
    this.#dir = dir;
    this.socket = join(dir, SOCKET);
    if (Buffer.byteLength(this.socket) <= MAX_SOCKET_PATH) return;
    this.#shortcut = mkdtempSync(join(tmpdir(), "fnq-"));
    symlinkSync(dir, join(this.#shortcut, "data"));
    this.socket = join(this.#shortcut, "data", SOCKET);
  }

  /** Resolves when it takes commands. `lost` is called if it later ends without having been asked to. */
  async start(lost: () => void): Promise<void> {
    await this.#endOrphan();
    const options = {
      port: 0,
      unixsocket: SOCKET,
      unixsocketperm: 600,
      appendonly: "yes",
      // A rewrite copies every kept outcome. At the default of 64 MB, large inputs would cause one every second.
      "auto-aof-rewrite-min-size": "1gb",
      rdbcompression: "no",
      save: "",
      "maxmemory-policy": "noeviction",
    };
    const args = Object.entries(options).flatMap(([name, value]) => [`--${name}`, String(value)]);
    // In a process group of its own, so that Ctrl-C leaves it up while the worker drains.
    const child = spawn("/bin/sh", ["-c", TIED_TO_PARENT, "redis-server", ...args], {
      cwd: this.#dir,
      detached: true,
      env: { PATH: process.env.PATH },
    });
    this.#child = child;
    this.#exited = once(child, "close");

    let lastLine = "";
    const ready = Promise.withResolvers<boolean>();
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        lastLine = line;
        if (/ready to accept connections/i.test(line)) ready.resolve(true);
      });
    }
    if (!(await Promise.race([ready.promise, this.#exited.then(() => false)]))) {
      throw new StartError(`redis-server did not start. Install it, or set REDIS_URL. It said: ${lastLine}`);
    }
    void this.#exited.then(() => this.#child && lost());
  }

  async stop(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    child?.stdin?.end();
    await this.#exited;
    if (this.#shortcut) rmSync(this.#shortcut, { recursive: true, force: true });
  }

  /** Two servers must never write one file. One that a killed process left behind has no clients. */
  async #endOrphan(): Promise<void> {
    for (let clients = await this.#askToEnd(); clients !== undefined; clients = await this.#askToEnd()) {
      if (clients > 1) throw new StartError(`Another fnq is using ${this.#dir}. Stop it, or set DATA_DIR.`);
      await sleep(20);
    }
  }

  /** Resolves to the number of clients, with this one, of the server on the socket, if there is one. */
  async #askToEnd(): Promise<number | undefined> {
    const redis = new Redis({ path: this.socket, lazyConnect: true, retryStrategy: null, enableReadyCheck: false }).on(
      "error",
      () => {},
    );
    try {
      await redis.connect();
      const clients = Number(/connected_clients:(\d+)/.exec(await redis.info("clients"))?.[1]);
      // It ends without an answer.
      if (clients === 1) await redis.shutdown().catch(() => {});
      return clients;
    } catch {
      return undefined;
    } finally {
      redis.disconnect();
    }
  }
}
