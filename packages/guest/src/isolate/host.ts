// The guest's end of the channel. Nothing here may become reachable from the author's code.
import type { GuestRun } from "../run/guest-run.ts";
import { thrownAt, toError } from "../run/host-errors.ts";
import { apply, Error, Map, Promise } from "../run/primordials.ts";
import type { HostCall, GuestMessage, Post, Reply } from "./channel.ts";

/** What lasts for one run. A reused context gets a new one each time. */
export interface RunState {
  run: GuestRun;
  /** Its place in its slice. */
  place: number;
  requests: Map<number, (reply: Reply) => void> | undefined;
  lastId: number;
  /** Called when the runner wakes the guest. */
  onWake: (() => void) | undefined;
  /** Whether a timer that the author expects to fire is still pending. */
  hasTimers: (() => boolean) | undefined;
  random: (() => number) | undefined;
  /** The agent profile's `tools`, which its frozen global object cannot hold. */
  tools: object | undefined;
}

let postToHost: Post;
let callToHost: HostCall;
let state: RunState;
let posted = 0;

export function connect(post: Post, call: HostCall): void {
  postToHost = post;
  callToHost = call;
}

/** V8 would show this hook the function and the receiver of each native frame, which is how we call the host. */
export function hideCallSites(get = (): void => {}): void {
  Object.defineProperty(Error, "prepareStackTrace", { get, set() {}, configurable: false });
}

export function begin(run: GuestRun, place = 0): void {
  state = {
    run,
    place,
    requests: undefined,
    lastId: 0,
    onWake: undefined,
    hasTimers: undefined,
    random: undefined,
    tools: undefined,
  };
}

export function current(): RunState {
  return state;
}

export function post(...message: GuestMessage): void {
  apply(postToHost, undefined, message);
  // Waiting for the runner now and then keeps a loop from flooding it.
  if (++posted % 256 === 0) callToHost("ping", []);
}

function unwrap<Value>(send: () => Reply): Value {
  let reply: Reply;
  try {
    reply = send();
  } catch (error) {
    // The arguments could not be copied. The addon's own error object stays out of the author's hands.
    reply = {
      ok: false,
      error: { name: error instanceof RangeError ? "RangeError" : "TypeError", message: (error as Error).message },
    };
  }
  if (reply.ok) return reply.value as Value;
  throw toError(reply.error);
}

/** Runs a quick operation on the runner's main thread. */
export function callHost<Value>(operation: string, ...args: unknown[]): Value {
  return unwrap(() => callToHost(operation, args, state?.place));
}

interface Blocker {
  applySyncPromise(receiver: undefined, args: unknown[], options: object): Reply;
}
const COPY_ARGUMENTS = { __proto__: null, arguments: { __proto__: null, copy: true } };

/** Runs a slow operation on one of the runner's spare threads, while only this isolate waits. */
export function blockOnHost<Value>(operation: string, ...args: unknown[]): Value {
  // The reference never leaves this expression, and its method is found before any prototype of the author's.
  return unwrap(() => callHost<Blocker>("blocker").applySyncPromise(undefined, [operation, args], COPY_ARGUMENTS));
}

/** Starts an operation in the runner or beyond it. A failure has the stack of the call. */
export function requestHost<Value>(operation: string, ...args: unknown[]): Promise<Value> {
  const callSite = new Error();
  return new Promise((resolve, reject) => {
    if (state.run.ended) return;
    const id = ++state.lastId;
    post("request", id, operation, args);
    state.requests ??= new Map();
    state.requests.set(id, (reply) => {
      if (reply.ok) resolve(reply.value as Value);
      else reject(thrownAt(callSite, toError(reply.error)));
    });
  });
}

export function deliver(id: number, reply: Reply): void {
  const settle = state.requests?.get(id);
  state.requests?.delete(id);
  settle?.(reply);
}

/** Calls one of the author's callbacks. An error that it throws ends the run. */
export function invokeCallback(callback: (...args: never[]) => unknown, ...args: unknown[]): void {
  try {
    apply(callback, undefined, args);
  } catch (thrown) {
    state.run.threw(thrown);
  }
}
