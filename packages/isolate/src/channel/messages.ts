// What a worker and its runner processes send each other.
import { type Bundle, type CompiledRun, type EngineResult, type GuestLimits, toHostError } from "@fnq/engine";
import type { Reply } from "@fnq/guest/channel";
import { MiB, type RunError } from "@fnq/protocol";

/** A runner that holds runs sends its status at least this often. */
export const HEARTBEAT_MS = 250;

/** The longest that a runner's message may be, by its type. Any other type is held to the size of `progress`. */
export type MessageSizes = Record<"request" | "done" | "progress", number>;

export function maxBytesOf({ type }: FromRunner, sizes: MessageSizes): number {
  return sizes[type === "request" || type === "done" ? type : "progress"];
}

export interface RunnerConfig {
  limits: GuestLimits;
  /** The memory that the runner keeps itself within. */
  memoryBytes: number;
  maxMessageBytes: MessageSizes;
  reuseContexts: boolean;
}

/** A run's memory, and the setting or field that it comes from. */
export interface MemoryLimit {
  mb: number;
  setting: string;
}

export type ToRunner =
  | { type: "config"; config: RunnerConfig }
  | { type: "run"; id: number; compiled: CompiledRun; memoryLimit: MemoryLimit; bundleId?: string }
  | { type: "bundle"; bundle: Bundle }
  | { type: "drop-bundle"; id: string }
  | { type: "stop"; id: number; error: RunError }
  | { type: "reply"; id: number; requestId: number; reply: Reply }
  /** The size to which the runner can grow with what is left of the worker's budget, at most its own limit. */
  | { type: "ceiling"; bytes: number }
  /** The worker's budget is overrun, and this tenant holds most. */
  | { type: "shrink"; tenant: string; toBytes: number };

export interface RunnerStatus {
  residentBytes: number;
  /** What each tenant's runs take of that. */
  tenants: [tenant: string, bytes: number][];
  idleBytes: number;
  waitingTurns: number;
  waitingSlowCalls: number;
}

/** Why a runner did not start a run. After `wedged`, another runner should. */
export type ReturnReason = "wedged" | "memory" | "ttl";

export type FromRunner =
  | { type: "ready" }
  | { type: "status"; status: RunnerStatus }
  /** Sent only about runs that take a while. `busy` means that the author's code has been running without a break. */
  | { type: "progress"; id: number; busy: boolean; log: string }
  | { type: "request"; id: number; requestId: number; operation: string; args: unknown[] }
  /** `shed` means that it was ended to free memory. */
  | { type: "done"; id: number; result: EngineResult; shed?: boolean }
  | { type: "returned"; id: number; reason: ReturnReason }
  /** A thread cannot be stopped, because of this tenant's run. The runner will start no more runs. */
  | { type: "wedged"; tenant: string }
  /** This tenant's calls to the main thread are holding up everyone's runs. */
  | { type: "hogged"; tenant: string };

/** An error as a guest may see it: no stack, no cause. */
export const errorReply = (thrown: unknown): Reply => ({ ok: false, error: toHostError(thrown) });

export function inputBytes({ inputs, items }: CompiledRun): number {
  return (items ? [...inputs, ...items] : inputs).reduce((sum, input) => sum + input.length, 0);
}

/**
 * What a run is expected to take until it is measured. Its input is there as text, and as the values parsed from that.
 * Its bundle is there as text, as bytecode, and as the objects that its packages make.
 */
export function expectedBytes(compiled: CompiledRun, bundleBytes = 0): number {
  return MiB + 3 * inputBytes(compiled) + 6 * bundleBytes;
}
