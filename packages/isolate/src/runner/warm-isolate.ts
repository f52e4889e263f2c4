import { AUTHOR_FILE, type CompiledRun, type GuestLimits } from "@fnq/engine";
import { type HostCall, type ContextKind, ENTRY_HOOK, type GuestMessage, type HostMessage } from "@fnq/guest/channel";
import { MiB } from "@fnq/protocol";
import ivm from "isolated-vm";
import { LRUCache } from "lru-cache";
import type { BundleScript } from "./bundle-script.ts";
import { collectorOf } from "./collector.ts";
import type { GuestScript } from "./guest-script.ts";

const PROGRAM_CACHE_CHARS = 2 * 1024 * 1024;
/** Beyond these, an isolate takes the bytecode from its runner again. */
const BUNDLES_KEPT = 2;
const MEASURE_AFTER_MS = 0.5;
/** About as much as fills the space for young objects, whose least size spawn-runner.ts sets. */
const COLLECT_AFTER_BYTES = 4 * MiB;
const COPY = { arguments: { copy: true } } as const;

/** The addon records the stack of each asynchronous call. A bound method that a promise calls has none. */
const withNoStack = (call: () => Promise<unknown>): Promise<unknown> => Promise.resolve().then(call);

/**
 * For fresh contexts, a script to run in each. For a frozen one, the function that the script gave there,
 * so that V8 keeps what it learns about the code. Each call of it makes the author's function and its scope anew.
 */
type Program = ivm.Script | ivm.Reference;

/** The run that an isolate is serving. */
export interface Occupant {
  post(message: GuestMessage): void;
  call: HostCall;
  unhandledRejection(reason: unknown): void;
  /** V8 ran out of memory where it cannot stop. The isolate's thread will never return. */
  catastrophe(): void;
}

/** V8 refused a program that the compiler accepted. */
export class CompileError extends Error {}

interface Options {
  owner: string;
  kind: ContextKind;
  memoryMb: number;
  limits: GuestLimits;
  guest: GuestScript;
}

interface Realm {
  context: ivm.Context;
  /** Takes a {@link HostMessage}. */
  enter: ivm.Reference;
  /** Pending while a frozen context is being set up, which is too slow for the main thread. */
  connecting?: Promise<void>;
}

/**
 * One isolate, which serves one run at a time. The synchronous calls here run on the runner's main
 * thread, so they must never reach the author's code; everything that can is asynchronous.
 */
export class WarmIsolate {
  readonly owner: string;
  occupant: Occupant | undefined;
  /** How many it has served to their end. */
  runs = 0;
  readonly kind: ContextKind;
  readonly memoryMb: number;
  readonly #isolate: ivm.Isolate;
  readonly #guestScript: GuestScript;
  readonly #guest: ivm.Script;
  readonly #connect: unknown[];
  readonly #programs = new LRUCache<string, Program>({
    maxSize: PROGRAM_CACHE_CHARS,
    sizeCalculation: (_, source) => Math.min(source.length + 4096, PROGRAM_CACHE_CHARS),
    dispose: (program) => program.release(),
  });
  readonly #bundles = new LRUCache<string, ivm.Script>({ max: BUNDLES_KEPT, dispose: (script) => script.release() });
  #measured = { bytes: 0, usedBytes: 0, atHeldMs: -Infinity };
  #collector: ivm.Reference<() => void> | undefined;
  /** What its objects took after its first run, or its last collection. */
  #liveBytes: number | undefined;
  #realm: Realm | undefined;

  constructor({ owner, kind, memoryMb, limits, guest }: Options) {
    this.owner = owner;
    this.kind = kind;
    this.memoryMb = memoryMb;
    this.#isolate = new ivm.Isolate({
      memoryLimit: memoryMb,
      onUnhandledRejection: (reason) => this.occupant?.unhandledRejection(reason),
      onCatastrophicError: () => this.occupant?.catastrophe(),
    });
    this.#guestScript = guest;
    this.#guest = guest.compileIn(this.#isolate);
    const post = new ivm.Callback((...message: GuestMessage) => this.occupant?.post(message), { ignored: true });
    const call = new ivm.Callback<(...args: Parameters<HostCall>) => unknown>((...given) =>
      this.occupant?.call(...given),
    );
    const clock = kind === "reused" ? this.#isolate : undefined;
    this.#connect = ["connect", kind, post, call, limits.stdoutChars, limits.resultBytes, limits.jsonDepth, clock];
  }

  /** The addon disposes of an isolate by itself when it passes its memory limit. */
  get disposed(): boolean {
    return this.#isolate.isDisposed;
  }

  get prepared(): boolean {
    return this.#realm !== undefined;
  }

  /** How long the isolate has held a thread, with a core or waiting for one. Undefined when it is gone. */
  heldMs(): number | undefined {
    try {
      return Number(this.#isolate.cpuTime) / 1e6;
    } catch {
      return undefined;
    }
  }

  /** Measuring costs a tenth of a small run. Filling memory takes time, so a figure holds until the isolate has had some. */
  heapBytes(): number {
    const atHeldMs = this.heldMs() ?? 0;
    if (atHeldMs - this.#measured.atHeldMs > MEASURE_AFTER_MS) {
      const { total_physical_size, used_heap_size, externally_allocated_size } = this.#isolate.getHeapStatisticsSync();
      this.#measured = { bytes: total_physical_size + externally_allocated_size, usedBytes: used_heap_size, atHeldMs };
    }
    return this.#measured.bytes;
  }

  /** Frees the contexts of earlier runs, if they have mounted up. For an idle isolate that is far from its limit. */
  collectIfDue(): void {
    const { usedBytes } = this.#measured;
    if (this.kind !== "fresh" || usedBytes - (this.#liveBytes ??= usedBytes) < COLLECT_AFTER_BYTES) return;
    (this.#collector ??= collectorOf(this.#isolate)).applySync();
    this.#measured.atHeldMs = -Infinity;
    this.heapBytes();
    this.#liveBytes = this.#measured.usedBytes;
  }

  /** Makes the context for the next run, unless there is one. */
  prepare(): Realm {
    if (this.#realm) return this.#realm;
    const context = this.#isolate.createContextSync();
    const enter = this.#guest.runSync(context, { reference: true });
    const realm: Realm = { context, enter };
    if (this.kind === "fresh") enter.applySync(undefined, this.#connect);
    else {
      realm.connecting = enter.apply(undefined, this.#connect).then(() => (realm.connecting = undefined));
      // Whoever runs next hears of a failure; an idle isolate may simply have been evicted.
      realm.connecting.catch(() => {});
    }
    return (this.#realm = realm);
  }

  /** A run's first turn. Each turn resolves when the author's code has nothing more to do for now. */
  async start(
    { profile, source, bindings, env, inputs }: CompiledRun,
    ready: () => void,
    bundle?: BundleScript,
  ): Promise<void> {
    const { context, enter, connecting } = this.prepare();
    if (connecting) await connecting;
    if (bundle) await this.#giveBundle(bundle, context, enter);
    ready();
    const program = this.#programs.get(source) ?? (await this.#load(source, context));
    const run = [profile, bindings, env, ...inputs.map(String)];
    if (program instanceof ivm.Reference) {
      await withNoStack(enter.apply.bind(enter, undefined, ["start", program.derefInto(), ...run]));
    } else {
      enter.applySync(undefined, ["start", undefined, ...run]);
      await withNoStack(program.run.bind(program, context));
    }
  }

  /** The one turn of a run in a reused context, or of all of a slice's items that can start within `startingMs`. */
  async tryEach(compiled: CompiledRun, startingMs: number, ready: () => void): Promise<void> {
    const { profile, bindings, env, inputs, items = [], reusableSource: source = "" } = compiled;
    const { context, enter, connecting } = this.prepare();
    if (connecting) await connecting;
    ready();
    const program = (this.#programs.get(source) ?? (await this.#load(source, context))) as ivm.Reference;
    const layers = [...inputs.map(String), ...items];
    const message = ["try", program.derefInto(), profile, bindings, env, startingMs, items.length || 1, ...layers];
    await withNoStack(enter.apply.bind(enter, undefined, message));
  }

  async turn(message: HostMessage): Promise<void> {
    const enter = this.#realm?.enter;
    if (enter) await withNoStack(enter.apply.bind(enter, undefined, message, COPY));
  }

  /** Ends a run. A frozen context is kept for the next only if the run left no work pending in it. */
  vacate(workPending: boolean): void {
    this.occupant = undefined;
    // A run can end with its heap past the limit, and compiling there would throw on the runner's main thread.
    if (++this.runs === 1 && this.heapBytes() < (this.memoryMb * MiB) / 2) this.#guestScript.learnFrom(this.#isolate);
    if (this.kind !== "fresh" && !workPending) return;
    if (this.kind !== "fresh") this.#programs.clear();
    this.#realm?.enter.release();
    this.#realm?.context.release();
    this.#realm = undefined;
  }

  dispose(): void {
    try {
      this.#isolate.dispose();
    } catch {
      // It had passed its memory limit, which can happen at any moment on its own thread.
    }
  }

  /** Running a bundle's script only makes a function, so no code of a package has run when this resolves. */
  async #giveBundle(bundle: BundleScript, context: ivm.Context, enter: ivm.Reference): Promise<void> {
    let script = this.#bundles.get(bundle.id);
    if (script) await bundle.learnFrom(this.#isolate);
    else this.#bundles.set(bundle.id, (script = await bundle.compileIn(this.#isolate)));
    const factory = await script.run(context, { reference: true });
    enter.applySync(undefined, ["bundle", factory.derefInto({ release: true })]);
  }

  async #load(source: string, context: ivm.Context): Promise<Program> {
    const isFresh = this.kind === "fresh";
    const script = await this.#isolate
      .compileScript(`${isFresh ? ENTRY_HOOK : ""}(${source})`, { filename: AUTHOR_FILE, lineOffset: -1 })
      .catch((error: Error) => Promise.reject(new CompileError(error.message)));
    const program = isFresh ? script : await script.run(context, { reference: true, release: true });
    this.#programs.set(source, program);
    return program;
  }
}
