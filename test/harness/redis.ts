import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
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
    const server = new RedisServer(await freePort(), cleanup.tempDir(), options);
    cleanup.add(() => {
      server.client.disconnect();
      return server.kill();
    });
    await server.start();
    return server;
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
      if (/ready to accept connections/i.test(lastLine)) return void child.stdout.resume();
    }
    throw new Error(`${SERVER} did not start: ${lastLine}`);
  }

  async kill(): Promise<void> {
    this.#child?.kill("SIGKILL");
    await this.#exited;
  }
}
