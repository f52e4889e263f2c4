import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { checkServer, connect, type Patience, type RedisTarget, whenReady } from "./connection.ts";
import { errorFor, type Head, type Incident, type Reason, VERSION } from "./record.ts";

export type { RedisTarget };

const LIBRARY = ["base", "shares", "workflow", "run", "ending"];
const SCRIPTS = [
  "accept",
  "append-events",
  "cancel-run",
  "cancel-workflow",
  "claim",
  "figures",
  "finish",
  "heartbeat",
  "leave",
  "mark",
  "read",
  "sweep",
] as const;
export type Script = (typeof SCRIPTS)[number];
export type Argument = string | number;

export const QUEUE_NAME = "runs";
const IDS_PER_JOB = 128;
const SWEEP_EVERY_MS = 100;
/** A connection that has carried no answer for this long is taken to be dead. */
const SILENT_SWEEPS = 4000 / SWEEP_EVERY_MS;

/** A BullMQ job: runs that were given slots together. Their records are the truth, and the job only says where to look. */
export interface JobData {
  v: string;
  ids: string[];
}

export interface QueueObserver {
  incident?(incident: Incident): void;
  connection?(up: boolean, error?: Error): void;
  /** A fault that nobody was waiting on. */
  error?(error: unknown): void;
}

export interface StoreOptions {
  target: RedisTarget;
  /** Becomes the hash tag of every key. */
  namespace: string;
  observer: QueueObserver;
}

type Reply<Result> = [
  offered: string[],
  incidents: [id: string, what: Reason | "repeated", tenant: string, head: string][],
  result: Result,
];

const readLua = (name: string): string => readFileSync(new URL(`./lua/${name}.lua`, import.meta.url), "utf8");

/** A Redis that is out of memory must refuse new runs, and still let those that it has end, which frees some. */
const shebang = (script: Script): string => (script === "accept" ? "#!lua\n" : "#!lua flags=allow-oom\n");

/** One process's hold on the queue: it runs the scripts, adds the jobs that they call for, and sweeps. */
export class Store {
  readonly redis: Redis;
  readonly prefix: string;
  readonly observer: QueueObserver;
  readonly #subscriber: Redis;
  #jobs: Queue<JobData> | undefined;
  #sweeper: NodeJS.Timeout | undefined;
  #sweeping = false;
  #silentSweeps = 0;
  #offersAsExpected = false;
  #closed = false;

  constructor({ target, namespace, observer }: StoreOptions, patience: Patience) {
    this.prefix = `{${namespace}}`;
    this.observer = observer;
    this.redis = connect(target, patience);
    this.#subscriber = connect(target, "wait");

    const library = LIBRARY.map((name) => readLua(`lib/${name}`)).join("\n");
    for (const name of SCRIPTS)
      this.redis.defineCommand(`fnq:${name}`, { numberOfKeys: 1, lua: shebang(name) + library + readLua(name) });

    let up: boolean | undefined;
    const report = (now: boolean, error?: Error): void => {
      if (up !== now && !this.#closed) observer.connection?.((up = now), error);
    };
    this.redis
      .on("ready", () => report(true))
      .on("error", (error) => report(false, error))
      .on("reconnecting", () => report(false));
  }

  get ready(): boolean {
    return this.redis.status === "ready" && this.#jobs !== undefined;
  }

  /** Resolves once Redis answers. `onLine` gets what scripts send to `inbox`, and `onGap` is called when some may have been missed. */
  async open(inbox: string, onLine: (id: string, rest: string) => void, onGap: () => void): Promise<void> {
    await whenReady(this.redis);
    await checkServer(this.redis);

    const channel = this.key(`inbox:${inbox}`);
    this.#subscriber.on("message", (_, message) => {
      for (const line of message.split("\n")) onLine(...splitLine(line));
    });
    await this.#subscriber.subscribe(channel);
    this.#subscriber.on("ready", () => void this.#subscriber.subscribe(channel).then(onGap, () => {}));

    this.#jobs = new Queue<JobData>(QUEUE_NAME, {
      connection: this.redis,
      prefix: this.prefix,
      skipVersionCheck: true,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
      // Nothing reads BullMQ's own events.
      streams: { events: { maxLen: 10 } },
    }).on("error", () => {});
    this.#sweeper = setInterval(() => this.#tick(), SWEEP_EVERY_MS);
  }

  key(name: string): string {
    return `${this.prefix}:${name}`;
  }

  /**
   * `expected` are runs that the script will probably offer. While that has lately been so, their job
   * follows the script at once and saves a round trip. A job for a run that is not offered does no harm.
   */
  async run<Result>(script: Script, args: Argument[], expected: string[] = []): Promise<Result> {
    const commands = this.redis as unknown as Record<
      `fnq:${Script}`,
      (key: string, args: Argument[]) => Promise<Reply<Result>>
    >;
    const reply = commands[`fnq:${script}`](this.key(""), args);
    const added = new Set(this.#offersAsExpected ? expected : []);
    this.offer([...added]);
    const [offered, incidents, result] = await reply;
    this.#silentSweeps = 0;
    if (expected.length > 0) this.#offersAsExpected = offered.length >= expected.length;
    this.offer(offered.filter((id) => !added.has(id)));
    for (const [id, what, tenant, headText] of incidents) {
      const head = JSON.parse(headText) as Head;
      this.observer.incident?.({ id, tenant, head, error: what === "repeated" ? undefined : errorFor(what, head) });
    }
    return result;
  }

  /** Puts runs on BullMQ. If that fails, a later sweep offers them again. */
  offer(ids: string[], { first = false } = {}): void {
    for (let start = 0; start < ids.length; start += IDS_PER_JOB) {
      const data = { v: VERSION, ids: ids.slice(start, start + IDS_PER_JOB) };
      this.#jobs?.add("runs", data, first ? { lifo: true } : undefined).catch((error) => this.failed(error));
    }
  }

  /** For work that nobody awaits. While Redis is away its failure is no news. */
  failed(error: unknown): void {
    if (this.ready && !this.#closed) this.observer.error?.(error);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#sweeper);
    this.#subscriber.disconnect();
    // The jobs for runs that were just handed back are still on their way.
    if (this.ready)
      await Promise.race([
        this.redis
          .ping()
          .then(() => this.redis.ping())
          .catch(() => {}),
        sleep(1000, undefined, { ref: false }),
      ]);
    this.redis.disconnect();
  }

  #tick(): void {
    if (this.redis.status !== "ready") return;
    if (!this.#sweeping) return void this.#sweep();
    // Counted in ticks, so that a process that was itself paused does not blame Redis.
    if (++this.#silentSweeps < SILENT_SWEEPS) return;
    this.#silentSweeps = 0;
    for (const { stream } of [this.redis, this.#subscriber]) stream.destroy(new Error("Redis has stopped answering"));
  }

  async #sweep(): Promise<void> {
    this.#sweeping = true;
    try {
      while (await this.run<number>("sweep", []));
    } catch (error) {
      this.failed(error);
    } finally {
      this.#sweeping = false;
    }
  }
}

/** A run's id, and what is said about it. */
export function splitLine(line: string): [id: string, rest: string] {
  const space = line.indexOf(" ");
  return space === -1 ? [line, ""] : [line.slice(0, space), line.slice(space + 1)];
}
