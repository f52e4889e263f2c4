import type { Bundle } from "@fnq/engine";
import { LRUCache } from "lru-cache";
import type { ToRunner } from "../channel/messages.ts";

/** Of a runner's memory. Bytecode takes about twice as much again. */
const SHARE = 1 / 32;
const MOST_BUNDLES = 1000;

/**
 * The bundles that one runner has. A runner can open no file, so it is sent each before the first run that needs it.
 * The worker also decides which it drops, so that it always knows what to send.
 */
export class RunnerBundles {
  readonly #sent: LRUCache<string, true>;
  readonly #send: (message: ToRunner) => void;

  constructor(memoryBytes: number, send: (message: ToRunner) => void) {
    const maxSize = Math.ceil(memoryBytes * SHARE);
    this.#send = send;
    this.#sent = new LRUCache({ max: MOST_BUNDLES, maxSize, dispose: (_, id) => send({ type: "drop-bundle", id }) });
  }

  bytesToSend(bundle: Bundle | undefined): number {
    return !bundle || this.#sent.has(bundle.id) ? 0 : bundle.source.length;
  }

  /** Makes sure that the runner has this bundle when the next message reaches it. */
  provide(bundle: Bundle): void {
    if (this.#sent.get(bundle.id)) return;
    this.#sent.set(bundle.id, true, { size: Math.min(bundle.source.length, this.#sent.maxSize) });
    this.#send({ type: "bundle", bundle });
  }
}
