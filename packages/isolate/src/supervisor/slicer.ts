// Sending a run to a runner, and getting into an isolate and out again, costs several times what a small run does. Many
// runs come from the queue as slices, which pay that once. This makes slices of those that each have a record there, such
// as the steps of different workflows: the runs of one tenant that arrive at one moment, run the same program, and differ
// only in their last layer of inputs.
//
// A slice runs on one thread, so only a program that was quick when it last ran is sliced. Any run that does not succeed
// in its slice is then sent alone, as if it had just arrived.
import {
  type CompiledRun,
  type Declined,
  type EngineResult,
  itemResult,
  type RunHost,
  sliceSize,
  Stop,
} from "@fnq/engine";
import { LARGE_INPUT_BYTES } from "@fnq/protocol";
import { LRUCache } from "lru-cache";

type Send = (compiled: CompiledRun, host: RunHost) => Promise<EngineResult | Declined>;

interface Member {
  compiled: CompiledRun;
  host: RunHost;
  settle(result: EngineResult | Declined | Promise<EngineResult | Declined>): void;
}

function areAlike(a: CompiledRun, b: CompiledRun): boolean {
  const isSameCode = a.source === b.source && a.bindings === b.bindings && a.profile === b.profile;
  const hasSameLimits =
    a.timeoutMs === b.timeoutMs && a.limits?.cpuMs === b.limits?.cpuMs && a.limits?.memoryMb === b.limits?.memoryMb;
  const last = a.inputs.length - 1;
  const hasSameInputs = b.inputs.length === last + 1 && a.inputs.every((it, at) => at === last || it === b.inputs[at]);
  return isSameCode && hasSameLimits && hasSameInputs && a.env === b.env;
}

/** A slice can do nothing that its host would see, so it can always be repeated. It stops when any of its runs does. */
function hostOf(members: Member[]): RunHost {
  const stop = new Stop();
  for (const { host } of members) host.stop.listen((reason) => stop.request(reason));
  const request = (): Promise<never> => Promise.reject(new TypeError("A slice makes no requests."));
  return { stop, log() {}, request, mayRepeat: async () => true };
}

export class Slicer {
  readonly #send: Send;
  /** The `sliceSize` of each quick program's last run, by its source. */
  readonly #sizes = new LRUCache<string, number>({ maxSize: 4_000_000, sizeCalculation: (_, key) => key.length });
  /** The slices that are being made at this moment, by tenant. */
  readonly #forming = new Map<string, Member[][]>();

  constructor(send: Send) {
    this.#send = send;
  }

  run(compiled: CompiledRun, host: RunHost): Promise<EngineResult | Declined> {
    const { tenant, source, inputs, items } = compiled;
    if (items) return this.#send(compiled, host);
    const isSmall = (inputs.at(-1)?.length ?? Infinity) <= LARGE_INPUT_BYTES / 4;
    const size = isSmall && this.#sizes.get(source);
    if (!size) return this.#sendAlone(compiled, host);

    // The runs of one claim all get here before the next tick.
    if (this.#forming.size === 0) process.nextTick(() => this.#sendAll());
    const slices = this.#forming.get(tenant) ?? [];
    this.#forming.set(tenant, slices);
    let members = slices.find((some) => some.length < size && areAlike(some[0]!.compiled, compiled));
    if (!members) slices.push((members = []));
    return new Promise((settle) => members.push({ compiled, host, settle }));
  }

  #sendAll(): void {
    const slices = [...this.#forming.values()].flat();
    this.#forming.clear();
    for (const members of slices) void this.#sendSlice(members);
  }

  async #sendSlice(members: Member[]): Promise<void> {
    const result = members.length > 1 ? await this.#try(members) : {};
    for (const [place, { compiled, host, settle }] of members.entries()) {
      const item = result.items?.[place];
      if (item) settle(this.#noted(compiled, itemResult(result, item, place)));
      else settle(this.#sendAlone(compiled, host));
    }
  }

  /** Whatever goes wrong, each run meets it again alone. */
  #try(members: Member[]): Promise<Partial<EngineResult>> {
    const runs = members.map(({ compiled }) => compiled);
    const [first] = runs as [CompiledRun];
    const startBy = Math.min(...runs.map((run) => run.startBy ?? Infinity));
    const items = runs.map(({ inputs }) => String(inputs.at(-1)));
    const slice = {
      ...first,
      inputs: first.inputs.slice(0, -1),
      items,
      startBy: startBy < Infinity ? startBy : undefined,
    };
    return this.#send(slice, hostOf(members)).then(
      (result) => ("declined" in result ? {} : result),
      () => ({}),
    );
  }

  async #sendAlone(compiled: CompiledRun, host: RunHost): Promise<EngineResult | Declined> {
    const result = await this.#send(compiled, host);
    return "declined" in result ? result : this.#noted(compiled, result);
  }

  #noted({ source }: CompiledRun, result: EngineResult): EngineResult {
    const size = sliceSize(result);
    if (size > 1) this.#sizes.set(source, size);
    else this.#sizes.delete(source);
    return result;
  }
}
