import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Redis } from "ioredis";
import { type Env, TEST_KEY } from "./fnq.ts";
import { type Cleanup, freePort } from "./processes.ts";

/** `TEST_REDIS_SERVER=valkey-server` runs the tests on Valkey. */
const SERVER = process.env.TEST_REDIS_SERVER ?? "redis-server";

/** A real Redis on loopback, with an append-only file, that can be killed and started again. */
export class RedisServer {
  readonly port: number;
  readonly client: Redis;
  readonly #args: string[];
  #child: ChildProcess | undefined;
  #exited: Promise<unknown> | undefined;

  static async start(cleanup: Cleanup, ...options: string[]): Promise<RedisServer> {
    return new RedisServer(await freePort(), cleanup.tempDir(), options).#startUnder(cleanup);
  }

  /** A Sentinel that watches `primary` under the name "fnq". */
  static async startSentinel(cleanup: Cleanup, primary: RedisServer): Promise<RedisServer> {
    const config = join(cleanup.tempDir(), "sentinel.conf");
    const lines = [`monitor fnq 127.0.0.1 ${primary.port} 1`, "down-after-milliseconds fnq 1000"];
    writeFileSync(config, lines.map((line) => `sentinel ${line}\n`).join(""));
    const server = new RedisServer(await freePort(), dirname(config), []);
    server.#args.splice(0, Infinity, config, "--sentinel", "--bind", "127.0.0.1", "--port", String(server.port));
    return server.#startUnder(cleanup);
  }

  private constructor(port: number, dir: string, options: string[]) {
    this.port = port;
    this.#args = [
      "--bind",
      "127.0.0.1",
      "--port",
      String(port),
      "--dir",
      dir,
      "--appendonly",
      "yes",
      "--save",
      "",
      ...options,
    ];
    this.client = new Redis({
      port,
      host: "127.0.0.1",
      lazyConnect: true,
      maxRetriesPerRequest: null,
      retryStrategy: () => 50,
    });
    this.client.on("error", () => {});
  }

  get pid(): number {
    return this.#child?.pid ?? -1;
  }

  /** The settings with which `fnq api` and `fnq worker` use this server. */
  get env(): Env {
    return { REDIS_URL: `redis://127.0.0.1:${this.port}`, ENCRYPTION_KEY: TEST_KEY };
  }

  async start(): Promise<void> {
    const child = spawn(SERVER, this.#args, { stdio: ["ignore", "pipe", "inherit"] });
    this.#child = child;
    this.#exited = once(child, "exit");
    let lastLine = "";
    for await (lastLine of createInterface({ input: child.stdout })) {
      if (/ready to accept connections|\+monitor master/i.test(lastLine)) return void child.stdout.resume();
    }
    throw new Error(`${SERVER} did not start: ${lastLine}`);
  }

  async kill(): Promise<void> {
    this.#child?.kill("SIGKILL");
    await this.#exited;
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.kill(signal);
  }

  async #startUnder(cleanup: Cleanup): Promise<this> {
    cleanup.add(() => {
      this.client.disconnect();
      return this.kill();
    });
    await this.start();
    return this;
  }
}
