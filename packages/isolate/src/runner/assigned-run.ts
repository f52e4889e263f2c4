import type { CompiledRun, EngineResult } from "@fnq/engine";
import type { Reply } from "@fnq/guest/channel";
import { MiB, type RunError } from "@fnq/protocol";
import { type FromRunner, expectedBytes, type MemoryLimit, type RunnerConfig } from "../channel/messages.ts";
import type { BundleScript } from "./bundle-script.ts";
import type { CpuAccount } from "./cpu-meter.ts";
import type { HostServices } from "./host/host-calls.ts";
import type { IsolatePool } from "./isolate-pool.ts";
import type { MemoryUser, TenantMemory } from "./memory/tenant-memory.ts";
import type { TurnLimit } from "./memory/turn-limit.ts";

/** A thread that has not returned this long after it was told to is wedged. */
const WEDGED_AFTER_MS = 1000;

export interface Assignment {
  id: number;
  compiled: CompiledRun;
  memoryLimit: MemoryLimit;
  bundle?: BundleScript;
  /** For the start queue. */
  startsAlone?: boolean;
}

/** A runner as its runs see it. */
export interface RunOwner extends HostServices {
  readonly config: RunnerConfig;
  readonly pool: IsolatePool;
  readonly memory: TenantMemory<AssignedRun>;
  readonly turns: TurnLimit<AssignedRun>;
  /** False if the message is too large to send. */
  send(message: FromRunner): boolean;
  /** The run is waiting for something, or is not a short one. */
  paused(run: AssignedRun): void;
  /** Whether the author's code has been running without a break. */
  busy(run: AssignedRun, busy: boolean): void;
  wedged(tenant: string): void;
  /** False while a slice of this program would be sent straight back. */
  takesSlicesOf(compiled: CompiledRun): boolean;
}

/** A run that a worker has given to this runner, in whichever kind of context it goes. */
export abstract class AssignedRun implements Assignment, MemoryUser, CpuAccount {
  readonly id: number;
  readonly compiled: CompiledRun;
  readonly memoryLimit: MemoryLimit;
  readonly bundle: BundleScript | undefined;
  readonly startsAlone: boolean | undefined;
  readonly tenant: string;
  readonly limitBytes: number;
  readonly expectedBytes: number;
  readonly assignedAt = performance.now();
  cpuMs = 0;
  /** It is being ended to free memory for others. */
  shed = false;
  protected readonly owner: RunOwner;

  constructor({ id, compiled, memoryLimit, bundle, startsAlone }: Assignment, owner: RunOwner) {
    this.id = id;
    this.compiled = compiled;
    this.memoryLimit = memoryLimit;
    this.bundle = bundle;
    this.startsAlone = startsAlone;
    this.tenant = compiled.tenant;
    this.limitBytes = memoryLimit.mb * MiB;
    this.expectedBytes = expectedBytes(compiled, bundle?.bytes);
    this.owner = owner;
  }

  /** Takes its first turn. */
  abstract start(): void;
  /** Takes a later turn, which it has asked for. */
  abstract resume(): void;
  abstract stop(error: RunError): void;
  abstract reply(requestId: number, reply: Reply): void;
  /** Called often, as a turn or a slow call may go on for long after the run has passed its memory or CPU limit. */
  abstract checkLimits(): void;

  protected isOverCpuLimit(cpuMs = this.cpuMs): boolean {
    return cpuMs > (this.compiled.limits?.cpuMs ?? Infinity);
  }

  protected report(result: EngineResult): void {
    const { id, shed } = this;
    if (this.owner.send({ type: "done", id, result, shed })) return;
    const error: RunError = { code: "result_too_large", message: "The function's result or error is too large." };
    this.owner.send({ type: "done", id, result: { error, log: result.log, runMs: result.runMs, cpuMs: result.cpuMs } });
  }

  /** Gives back the run's memory and its turn. */
  protected release(): void {
    this.owner.memory.close(this);
    this.owner.turns.end(this);
  }

  /** For a run whose isolate has been told to stop. Its tenant is charged until the thread is back. */
  protected releaseAfter(turn: Promise<void>): Promise<void> {
    this.owner.memory.ending(this);
    void turn.then(() => this.release());
    return this.expectToEnd(turn);
  }

  /** Resolves when work that has been told to stop does, or else after reporting that the runner is wedged. */
  protected expectToEnd(work: Promise<unknown>): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => resolve(this.owner.wedged(this.tenant)), WEDGED_AFTER_MS);
      void work.then(() => resolve(clearTimeout(timer)));
    });
  }
}
