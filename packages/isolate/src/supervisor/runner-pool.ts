// Isolates live in runner processes, because some built-ins hang or abort the process that hosts them. This file chooses
// the runner for each run, with two aims that pull apart. A run should find its tenant's warm isolates, so each tenant
// has a usual runner. No runner should be idle while another has a backlog, so a run goes to the idlest when its usual
// one is well behind, or has just had no room for its tenant. A tenant that has harmed a runner is quarantined: for a
// while, its runs share other runners with its like. One process is kept spare, so that no run waits for one to start.
import type { ChildProcess } from "node:child_process";
import type { Budget } from "@fnq/budget";
import { StartError } from "@fnq/settings/start-error";
import { LRUCache } from "lru-cache";
import type { RunnerConfig } from "../channel/messages.ts";
import { MemoryGuard } from "./memory-guard.ts";
import { type IsolateObserver, type IsolateSettings, runnerConfig, type RunnerEnd } from "./options.ts";
import { type RunnerListener, RunnerProcess } from "./runner-process.ts";
import { CAN_CONFINE, spawnRunner } from "./spawn-runner.ts";

const QUARANTINE_MS = 10 * 60_000;
const QUARANTINE_IDLE_MS = 60_000;
const MAINTAIN_MS = 500;
const WATCH_MS = 100;
/** Each holds a thread and its memory until its last run ends, so their number must be bounded. */
const MAX_RETIRED = 6;
/** How many more runs a tenant's usual runner may hold than the idlest. */
const MOST_IMBALANCE = 8;
/** For how long a runner that had no room for a tenant is its last choice. */
const FULL_MS = 1000;
/** Added to the load of a runner that is full or still starting. */
const LAST_CHOICE = 1_000_000;

/** The runner processes of one worker. */
export class RunnerPool implements RunnerListener {
  readonly #config: RunnerConfig;
  readonly #size: number;
  readonly #confined: boolean;
  readonly #memory: Budget;
  readonly #guard: MemoryGuard;
  readonly #observer: IsolateObserver;
  readonly #all = new Set<RunnerProcess>();
  readonly #shared = new Set<RunnerProcess>();
  readonly #quarantine = new Set<RunnerProcess>();
  /** Those from quarantine come first. */
  #retired: RunnerProcess[] = [];
  readonly #offenders = new LRUCache<string, true>({ maxSize: 10_000, sizeCalculation: () => 1, ttl: QUARANTINE_MS });
  readonly #fullFor = new LRUCache<string, RunnerProcess>({ maxSize: 10_000, sizeCalculation: () => 1, ttl: FULL_MS });
  readonly #watch = setInterval(() => this.#watchRunners(), WATCH_MS).unref();
  #spare: RunnerProcess | undefined;
  #maintenance: NodeJS.Timeout | undefined;
  /** How the last runner ended, if it never came up. */
  #failedStart: RunnerEnd | undefined;

  /** `firstRunner` was started with the default of CONFINE_RUNNERS, before the settings had been read. */
  constructor(settings: IsolateSettings, memory: Budget, observer: IsolateObserver, firstRunner?: ChildProcess) {
    this.#size = settings.RUNNER_PROCESSES;
    this.#confined = settings.CONFINE_RUNNERS && CAN_CONFINE;
    this.#memory = memory;
    this.#observer = observer;
    this.#config = runnerConfig(settings, memory.limit);
    this.#guard = new MemoryGuard(memory, this.#config.memoryBytes);
    const isAlive = firstRunner?.exitCode === null && firstRunner.signalCode === null;
    if (isAlive && this.#confined === CAN_CONFINE) this.#spare = this.#spawn(firstRunner);
    else firstRunner?.kill("SIGKILL");
  }

  /** Starts the runners and keeps them started. Without this, one starts when a run needs it. */
  async keepWarm(): Promise<void> {
    if (!this.#confined)
      this.#observer.runnersUnconfined?.(CAN_CONFINE ? "CONFINE_RUNNERS is false" : "confinement needs Linux");
    this.#maintain();
    this.#maintenance = setInterval(() => this.#maintain(), MAINTAIN_MS).unref();
    const started = await Promise.all([...this.#shared].map(({ ready }) => ready));
    if (started.includes(false)) throw this.startError();
  }

  /** Says why the last runner did not come up. */
  startError(): StartError {
    const detail = this.#failedStart?.detail.replaceAll(/\s+/g, " ");
    return new StartError(
      this.#failedStart?.cause === "unconfined"
        ? `A runner process could not confine itself: ${detail}. To run functions without that protection, set CONFINE_RUNNERS=false.`
        : `A runner process could not start: ${detail}`,
    );
  }

  /** Runners come and go. What matters is whether one can be started. */
  get healthy(): boolean {
    return this.#all.values().some(({ up }) => up) || this.#failedStart === undefined;
  }

  forTenant(tenant: string): RunnerProcess {
    const lane = this.#offenders.has(tenant) ? this.#quarantine : this.#shared;
    const runners = [...lane];
    const full = this.#fullFor.size > 0 ? this.#fullFor.get(tenant) : undefined;
    const busyness = (runner: RunnerProcess): number => runner.load + (runner.up && runner !== full ? 0 : LAST_CHOICE);
    const idlest = runners.reduce((a, b) => (busyness(b) < busyness(a) ? b : a), runners[0] as RunnerProcess) as
      | RunnerProcess
      | undefined;
    if (!idlest || (idlest.load > 0 && lane.size < this.#size && this.#spare?.up)) return this.#addTo(lane);
    const usual = runners[hash(tenant) % runners.length] ?? idlest;
    return busyness(usual) - busyness(idlest) <= Math.min(idlest.load / 2, MOST_IMBALANCE) ? usual : idlest;
  }

  hadNoRoom(runner: RunnerProcess, tenant: string): void {
    this.#fullFor.set(tenant, runner);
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

  retired(runner: RunnerProcess, tenant: string | undefined): void {
    if (tenant !== undefined) this.quarantine(tenant);
    if (this.#spare === runner) this.#spare = undefined;
    if (this.#shared.delete(runner)) this.#retired.push(runner);
    if (this.#quarantine.delete(runner)) this.#retired.unshift(runner);
    if (this.#retired.length > MAX_RETIRED) this.#retired.shift()?.kill("wedged");
  }

  exited(runner: RunnerProcess, end: RunnerEnd | undefined): void {
    for (const runners of [this.#all, this.#shared, this.#quarantine]) runners.delete(runner);
    this.#retired = this.#retired.filter((other) => other !== runner);
    if (this.#spare === runner) this.#spare = undefined;
    if (!end) return;
    void runner.ready.then((cameUp) => (this.#failedStart = cameUp ? undefined : end));
    this.#observer.runnerEnded?.(end);
  }

  async close(): Promise<void> {
    clearInterval(this.#maintenance);
    clearInterval(this.#watch);
    for (const runner of this.#all) runner.kill("dismissed");
    await Promise.all([...this.#all].map(({ exited }) => exited));
  }

  #watchRunners(): void {
    const runners = [...this.#all];
    for (const runner of runners) runner.tick(WATCH_MS);
    this.#guard.check(runners);
    const figures = { residentBytes: 0, queuedInputBytes: 0, waitingTurns: 0, waitingSlowCalls: 0 };
    for (const { memory } of runners) {
      figures.residentBytes += memory.residentBytes;
      figures.queuedInputBytes += memory.queuedInputs.used;
      figures.waitingTurns += memory.status.waitingTurns;
      figures.waitingSlowCalls += memory.status.waitingSlowCalls;
    }
    this.#observer.runnersMeasured?.(figures);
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

  #spawn(child = spawnRunner(this.#confined)): RunnerProcess {
    const runner = new RunnerProcess(child, this.#config, this.#memory, this);
    this.#all.add(runner);
    return runner;
  }
}

function hash(text: string): number {
  let sum = 0;
  for (let index = 0; index < text.length; index++) sum = (sum * 31 + text.charCodeAt(index)) >>> 0;
  return sum;
}
