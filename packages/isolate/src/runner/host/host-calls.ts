import type { Reply } from "@fnq/guest/channel";
import { MiB } from "@fnq/protocol";
import ivm from "isolated-vm";
import { errorReply } from "../../messages.ts";
import { Handles } from "./handles.ts";
import { type HostFunction, quickFunctions, slowFunctions, withinMemory } from "./node-modules.ts";
import { parseForm, plainCalls } from "./plain-calls.ts";

const ENDED = errorReply(new Error("The run has ended."));

/** Serves one run's calls to the runner. */
export class HostCalls {
  readonly #memoryBytes: number;
  readonly #startedAt: number;
  readonly #handles = new Handles();
  /** Slow calls go one at a time, so that one run cannot hold all of the runner's spare threads. */
  #lastSlowCall: Promise<unknown> = Promise.resolve();
  #slowCalls = 0;
  #blocker: ivm.Reference | undefined;
  #closed = false;

  constructor(memoryMb: number, startedAt: number) {
    this.#memoryBytes = memoryMb * MiB;
    this.#startedAt = startedAt;
  }

  /** A call that the guest waits for. */
  call(operation: string, args: unknown[]): Reply {
    if (this.#closed) return ENDED;
    try {
      return { ok: true, value: this.#quick(operation, args) };
    } catch (error) {
      return errorReply(error);
    }
  }

  /** Starts a slow call, unless it is one for the worker. Never rejects. */
  request(operation: string, args: unknown[]): Promise<Reply> | undefined {
    const slow = operation === "web.parseForm" ? parseForm : slowFunctions.get(operation);
    if (!slow) return undefined;
    this.#slowCalls++;
    const reply = this.#lastSlowCall
      .then(async (): Promise<Reply> => {
        if (this.#closed) return ENDED;
        return { ok: true, value: this.#handles.toGuest(await this.#invoke(operation, slow, args)) };
      })
      .catch(errorReply)
      .finally(() => this.#slowCalls--);
    this.#lastSlowCall = reply;
    return reply;
  }

  /** Gives the slow call that is still going, if there is one: it cannot be stopped. */
  close(): Promise<unknown> | undefined {
    this.#closed = true;
    this.#blocker?.release();
    return this.#slowCalls > 0 ? this.#lastSlowCall : undefined;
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
