// How the guest in an isolate and its runner talk. Only copies of plain data cross, in either direction.
import type { BundleFactory, GuestFailure, HostError } from "@fnq/engine";
import type { Profile } from "@fnq/protocol";
import type { ProgramFactory } from "../run/guest-run.ts";

/** The global, lexical name through which a compiled script hands its program to the guest. */
export const ENTRY_HOOK = "_fnqStart";

/** A `fresh` context serves one run. The others are frozen, and serve many. */
export type ContextKind = "fresh" | "agent" | "reused";

/** The file in `dist` that maps names to sources, for the chunks of the guest that a context fetches on first use. */
export const LIBRARIES_FILE = "isolate-libraries.json";

export type { HostError };

export type Reply = { ok: true; value: unknown } | { ok: false; error: HostError };

/** A run that succeeded in a reused context, and how long it held the thread. */
export type Success = [heldMs: number, log: string, json: string | undefined];

/** What a reused context times its runs by: its own isolate, whose `cpuTime` is in nanoseconds. */
export interface ThreadClock {
  readonly cpuTime: bigint;
}

/** From the guest, without waiting. */
export type GuestMessage =
  | [type: "log", text: string]
  /** `timersPending` is looked at only when there is no result, for the warning about dropped work. */
  | [type: "succeed", json: string | undefined, timersPending?: boolean]
  | [type: "fail", failure: GuestFailure]
  /** The answer to `try`: each run that was reached, in order, with null for one that failed. */
  | [type: "tried", runs: (Success | null)[]]
  /** Replaces any earlier request to be woken. */
  | [type: "wake", delayMs: number | undefined]
  | [type: "request", id: number, operation: string, args: unknown[]];

export type Post = (...message: GuestMessage) => void;

/** From the guest, which waits for the reply. `place` says which run of a slice it is for. */
export type HostCall = (operation: string, args: unknown[], place?: number) => Reply;

/** From the runner. */
export type HostMessage =
  | [
      type: "connect",
      kind: ContextKind,
      post: Post,
      call: HostCall,
      stdoutChars: number,
      resultBytes: number,
      jsonDepth: number,
      clock: ThreadClock | undefined,
    ]
  /** With no program, it runs none of the author's code, and waits for the script that calls {@link ENTRY_HOOK}. */
  | [
      type: "start",
      program: ProgramFactory | undefined,
      profile: Profile,
      bindings: string,
      env: string,
      ...inputs: string[],
    ]
  /**
   * In a reused context, in place of `start`. Each of the last layers is one run's own, and is laid over those that
   * all share. No run but the first starts later than `withinMs`.
   */
  | [
      type: "try",
      program: ProgramFactory,
      profile: Profile,
      bindings: string,
      env: string,
      withinMs: number,
      runs: number,
      ...layers: string[],
    ]
  /** Before `start`, in a fresh context. */
  | [type: "bundle", factory: BundleFactory]
  | [type: "wake"]
  | [type: "reply", id: number, reply: Reply];

export type Enter = (...message: HostMessage) => void;

/** Stands for an object that stays with the host, such as a hash or a key. */
export interface Handle {
  $handle: number;
  type: string;
  properties: object;
}
