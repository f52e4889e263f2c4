import type { CompiledRun, EngineResult, GuestLimits } from "@fnq/engine";
// What a worker and its runner processes send each other, in batches, over Node's IPC channel.
import type { HostError, Reply } from "@fnq/guest/channel";
import type { RunError } from "@fnq/protocol";

export interface RunnerConfig {
  limits: GuestLimits;
  isolateMemoryMb: number;
  runnerMemoryMb: number;
}

export const HEARTBEAT_MS = 250;

export type ToRunner =
  | { type: "run"; id: number; compiled: CompiledRun }
  | { type: "stop"; id: number; error: RunError }
  | { type: "reply"; id: number; requestId: number; reply: Reply };

export type FromRunner =
  | { type: "ready" }
  | { type: "heartbeat" }
  /** Sent only about runs that take a while. `busy` means that the author's code has been running without a break. */
  | { type: "progress"; id: number; busy: boolean; log: string }
  | { type: "request"; id: number; requestId: number; operation: string; args: unknown[] }
  | { type: "done"; id: number; result: EngineResult }
  /** The run never started, and should go to another runner. */
  | { type: "returned"; id: number }
  /** A thread is beyond recall, because of this tenant's run. The runner will start no more runs. */
  | { type: "wedged"; tenant: string }
  /** This tenant's calls to the main thread are holding up everyone's runs. */
  | { type: "hogged"; tenant: string }
  /** The runner is about to end itself. */
  | { type: "out-of-memory" };

/** An error as a guest may see it: no stack, no cause. */
export function errorReply(thrown: unknown): Reply {
  const { name = "Error", message = String(thrown), code } = Object(thrown) as Partial<HostError>;
  return { ok: false, error: { name, message, code: typeof code === "string" ? code : undefined } };
}
