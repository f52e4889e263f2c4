import type { ChildProcess } from "node:child_process";
import { StartError } from "@fnq/settings/start-error";
import { LRUCache } from "lru-cache";
import type { RunnerConfig } from "../messages.ts";
import type { IsolateObserver, IsolateSettings, RunnerEnd } from "./options.ts";
import { type RunnerListener, RunnerProcess } from "./runner-process.ts";

const QUARANTINE_MS = 10 * 60_000;
const QUARANTINE_IDLE_MS = 60_000;
const MAINTAIN_MS = 500;
/** Each holds a thread and its memory until its last run ends, so their number must be bounded. */
const MAX_WEDGED = 6;
/** How many more runs a tenant's usual runner may hold than the idlest. */
const MOST_IMBALANCE = 8;

/**
 * The runner processes of one worker. Most runs share a few. Tenants that have harmed a runner share
 * others, and one is kept spare so that no run waits for a process to start.
 */
export class RunnerPool implements RunnerListener {
  readonly #config: RunnerConfig;
  readonly #size: number;
  readonly #observer: IsolateObserver;
  readonly #all = new Set<RunnerProcess>();
  readonly #shared = new Set<RunnerProcess>();
  readonly #quarantine = new Set<RunnerProcess>();
  /** Those from quarantine come first. */
  #wedged: RunnerProcess[] = [];
  readonly #offenders = new LRUCache<string, true>({ maxSize: 10_000, sizeCalculation: () => 1, ttl: QUARANTINE_MS });
  #spare: RunnerProcess | undefined;
  #maintenance: NodeJS.Timeout | undefined;
  #lastEnd: RunnerEnd | undefined;

  constructor(settings: IsolateSettings, observer: IsolateObserver, firstRunner?: ChildProcess) {
    this.#size = settings.RUNNER_PROCESSES;
    this.#observer = observer;
    this.#config = {
      isolateMemoryMb: settings.ISOLATE_MEMORY_MB,
      runnerMemoryMb: settings.RUNNER_MEMORY_MB,
      limits: {
        stdoutChars: settings.MAX_STDOUT_CHARS,
        resultBytes: settings.MAX_RESULT_BYTES,
        jsonDepth: settings.MAX_JSON_DEPTH,
      },
    };
    if (firstRunner?.connected) this.#spare = this.#spawn(firstRunner);
  }

  /** Starts the runners and keeps them started. Without this, one starts when a run needs it. */
  async keepWarm(): Promise<void> {
    this.#maintain();
    this.#maintenance = setInterval(() => this.#maintain(), MAINTAIN_MS).unref();
    const started = await Promise.all([...this.#shared].map(({ ready }) => ready));
    if (started.includes(false)) {
      throw new StartError(`A runner process could not start: ${this.#lastEnd?.detail.replaceAll(/\s+/g, " ")}`);
    }
  }

  /** Runners come and go. What matters is whether one can be started. */
  get healthy(): boolean {
    return this.#all.values().some(({ up }) => up) || this.#lastEnd === undefined;
  }

  forTenant(tenant: string): RunnerProcess {
    const lane = this.#offenders.has(tenant) ? this.#quarantine : this.#shared;
    const runners = [...lane];
    const busyness = ({ up, load }: RunnerProcess): number => (up ? load : load + 1000);
    const idlest = runners.reduce((a, b) => (busyness(b) < busyness(a) ? b : a), runners[0] as RunnerProcess) as
      | RunnerProcess
      | undefined;
    if (!idlest || (idlest.load > 0 && lane.size < this.#size && this.#spare?.up)) return this.#addTo(lane);
    const usual = runners[hash(tenant) % runners.length] ?? idlest;
    // A tenant that is seen now and then finds its isolate where it left it.
    return busyness(usual) - busyness(idlest) <= Math.min(idlest.load / 2, MOST_IMBALANCE) ? usual : idlest;
  }

  /** A runner for one run. The caller dismisses it. */
  alone(): RunnerProcess {
    const runner = this.#spare ?? this.#spawn();
    this.#spare = undefined;
    return runner;
  }

  quarantine(tenant: string): void {
    this.#offenders.set(tenant, true);
  }

  /** The runner goes with the tenant, whose present runs may hold it up for as long as their timeouts. */
  hogged(runner: RunnerProcess, tenant: string): void {
    this.quarantine(tenant);
    if (this.#quarantine.size < 2 * this.#size && this.#shared.delete(runner)) this.#quarantine.add(runner);
  }

  wedged(runner: RunnerProcess, tenant: string): void {
    this.quarantine(tenant);
    if (this.#shared.delete(runner)) this.#wedged.push(runner);
    if (this.#quarantine.delete(runner)) this.#wedged.unshift(runner);
    if (this.#wedged.length > MAX_WEDGED) this.#wedged.shift()?.kill("wedged");
  }

  exited(runner: RunnerProcess, end: RunnerEnd | undefined): void {
    for (const runners of [this.#all, this.#shared, this.#quarantine]) runners.delete(runner);
    this.#wedged = this.#wedged.filter((other) => other !== runner);
    if (this.#spare === runner) this.#spare = undefined;
    if (!end) return;
    void runner.ready.then((cameUp) => (this.#lastEnd = cameUp ? undefined : end));
    this.#observer.runnerEnded?.(end);
  }

  async close(): Promise<void> {
    clearInterval(this.#maintenance);
    for (const runner of this.#all) runner.kill("dismissed");
    await Promise.all([...this.#all].map(({ exited }) => exited));
  }

  #maintain(): void {
    while (this.#shared.size < this.#size) this.#addTo(this.#shared);
    this.#spare ??= this.#spawn();
    for (const runner of this.#quarantine) {
      if (runner.idleMs > QUARANTINE_IDLE_MS && this.#quarantine.delete(runner)) runner.kill("dismissed");
    }
  }

  #addTo(lane: Set<RunnerProcess>): RunnerProcess {
    const runner = this.alone();
    lane.add(runner);
    return runner;
  }

  #spawn(child?: ChildProcess): RunnerProcess {
    const runner = new RunnerProcess(this.#config, this, child);
    this.#all.add(runner);
    return runner;
  }
}

function hash(text: string): number {
  let sum = 0;
  for (let index = 0; index < text.length; index++) sum = (sum * 31 + text.charCodeAt(index)) >>> 0;
  return sum;
}
