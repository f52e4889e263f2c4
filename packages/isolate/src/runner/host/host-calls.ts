import type { Reply } from "@fnq/guest/channel";
import ivm from "isolated-vm";
import { errorReply } from "../../channel/messages.ts";
import { type CpuAccount, type CpuMeter, spanOf } from "../cpu-meter.ts";
import type { SlowCallThreads } from "../slow-call-threads.ts";
import { Handles } from "./handles.ts";
import { type HostFunction, quickFunctions, slowFunctions, withinMemory } from "./node-modules.ts";
import { parseForm, plainCalls } from "./plain-calls.ts";
import { slowCallBytes } from "./slow-call-memory.ts";

const ENDED = errorReply(new Error("The run has ended."));

/** What the runs of one runner share when they call it. */
export interface HostServices {
  readonly cpu: CpuMeter;
  readonly slowCalls: SlowCallThreads;
  /** A call of the tenant's has just returned from the main thread. */
  servedCall(tenant: string, startedAt: number, endedAt: number): void;
}

interface CallingRun extends CpuAccount {
  readonly tenant: string;
  readonly limitBytes: number;
}

/** Serves one run's calls to the runner, and charges it for their CPU time. */
export class HostCalls {
  readonly #run: CallingRun;
  readonly #services: HostServices;
  readonly #memoryBytes: number;
  readonly #startedAt: number;
  readonly #handles = new Handles();
  /** A run's slow calls go one at a time, in order. */
  #lastSlowCall: Promise<unknown> = Promise.resolve();
  #isOnThread = false;
  #blocker: ivm.Reference | undefined;
  #closed = false;

  constructor(run: CallingRun, services: HostServices, startedAt: number) {
    this.#run = run;
    this.#services = services;
    this.#memoryBytes = run.limitBytes;
    this.#startedAt = startedAt;
  }

  /** A call that the guest waits for. */
  call(operation: string, args: unknown[]): Reply {
    if (this.#closed) return ENDED;
    const startedAt = performance.now();
    try {
      return { ok: true, value: this.#quick(operation, args) };
    } catch (error) {
      return errorReply(error);
    } finally {
      const endedAt = performance.now();
      this.#services.cpu.served(this.#run, endedAt - startedAt);
      this.#services.servedCall(this.#run.tenant, startedAt, endedAt);
    }
  }

  /** Starts a slow call, unless it is one for the worker. Never rejects. */
  request(operation: string, args: unknown[]): Promise<Reply> | undefined {
    const slow = operation === "web.parseForm" ? parseForm : slowFunctions.get(operation);
    if (!slow) return undefined;
    const serve = async (): Promise<Reply> =>
      this.#closed ? ENDED : { ok: true, value: this.#handles.toGuest(await this.#slow(operation, slow, args)) };
    const bytes = slowCallBytes(operation, args, this.#memoryBytes);
    const reply = this.#lastSlowCall
      .then(() => (this.#closed ? ENDED : this.#services.slowCalls.use(this.#run.tenant, bytes, serve)))
      .catch(errorReply);
    this.#lastSlowCall = reply;
    return reply;
  }

  /** Gives the slow call that is still going, if there is one: it cannot be stopped. */
  close(): Promise<unknown> | undefined {
    this.#closed = true;
    this.#blocker?.release();
    return this.#isOnThread ? this.#lastSlowCall : undefined;
  }

  async #slow(operation: string, host: HostFunction, args: unknown[]): Promise<unknown> {
    const { cpu } = this.#services;
    const span = cpu.begin(spanOf(this.#run));
    this.#isOnThread = true;
    try {
      return await this.#invoke(operation, host, args);
    } finally {
      this.#isOnThread = false;
      cpu.end(span);
    }
  }

  #quick(operation: string, args: unknown[]): unknown {
    const plain = plainCalls.get(operation);
    if (plain) return Reflect.apply(plain, undefined, args);
    const quick = quickFunctions.get(operation);
    if (quick) return this.#handles.toGuest(this.#invoke(operation, quick, args));
    switch (operation) {
      case "object.call":
        return this.#handles.callMethod(
          args[0],
          args[1],
          withinMemory(operation, args[2] as unknown[], this.#memoryBytes),
        );
      case "run.elapsedMs":
        // As coarse as a browser's, against timing side channels.
        return Math.floor((performance.now() - this.#startedAt) * 10) / 10;
      case "blocker":
        return (this.#blocker ??= new ivm.Reference(async (name: string, given: unknown[]) => {
          const reply = (await this.request(name, given)) ?? errorReply(new TypeError(`Unknown operation ${name}.`));
          return new ivm.ExternalCopy(reply).copyInto({ release: true });
        }));
      default:
        throw new TypeError(`Unknown operation ${operation}.`);
    }
  }

  #invoke(operation: string, host: HostFunction, args: unknown[]): unknown {
    return Reflect.apply(
      host,
      undefined,
      withinMemory(operation, this.#handles.fromGuest(args) as unknown[], this.#memoryBytes),
    );
  }
}
