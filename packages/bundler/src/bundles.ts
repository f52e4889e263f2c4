import { setTimeout as sleep } from "node:timers/promises";
import type { Budget } from "@fnq/budget";
import type { Egress } from "@fnq/egress";
import { type Bundle, declineAt, type Declined, type PackageImport, type RunHost } from "@fnq/engine";
import { MiB, type RunError } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import { BundleFailure } from "./bundle-failure.ts";
import type { BundleContents, BundleMaker } from "./bundle-maker.ts";
import { KeptBundles } from "./kept-bundles.ts";

/** The bundles that a worker keeps in memory. Any other is read from disk again. */
const KEPT_BYTES = 64 * MiB;
/** What npm or the bundler usually takes. A tenant with no room for it waits. */
const USUAL_BYTES = 160 * MiB;
const RETRY_MS = 100;

export interface BundleRequest {
  tenant: string;
  packages: string[];
  imports: PackageImport[];
  startBy?: number;
}

export interface BundleObserver {
  /** A bundle that was not in memory has been read from disk or made, or has failed. */
  bundleLoaded?(succeeded: boolean, ms: number): void;
}

type WaitEnd = Bundle | RunError | Declined;

/** A bundle that some of a tenant's runs wait for, and how to end each wait. */
interface Wanted {
  contents: BundleContents;
  waits: Set<(end: WaitEnd) => void>;
}

/**
 * Gives runs the bundles of their packages.
 *
 * Making one takes seconds and a process, so each tenant has one made at a time, and its others wait in a line of its
 * own. Once begun, a bundle is finished even if its runs have given up, so that the next run finds it. One that has
 * not begun is dropped with its last run.
 */
export class Bundles {
  readonly #settings: Settings;
  readonly #memory: Budget;
  readonly #egress: Egress;
  readonly #observer: BundleObserver;
  readonly #kept = new KeptBundles(KEPT_BYTES);
  /** By tenant, and then by contents. The first of a line is the one being made. */
  readonly #lines = new Map<string, Map<string, Wanted>>();
  /** Loaded on first use, which most workers never come to. */
  #maker: Promise<BundleMaker> | undefined;
  #closed = false;

  constructor(settings: Settings, memory: Budget, egress: Egress, observer: BundleObserver = {}) {
    this.#settings = settings;
    this.#memory = memory;
    this.#egress = egress;
    this.#observer = observer;
  }

  /** The bundle, or why the run ends, or that it has reached its `startBy`. */
  async get({ tenant, packages, imports, startBy }: BundleRequest, host: RunHost): Promise<WaitEnd> {
    const contents = { specs: [...new Set(packages)].sort(), imports };
    const key = JSON.stringify(contents);
    const kept = this.#kept.get(key);
    if (kept) return kept;

    const line = this.#lines.get(tenant) ?? new Map<string, Wanted>();
    const wanted = line.get(key) ?? { contents, waits: new Set() };
    const { promise, resolve } = Promise.withResolvers<WaitEnd>();
    line.set(key, wanted);
    wanted.waits.add(resolve);
    if (!this.#lines.has(tenant)) void this.#serve(tenant, line);

    const expiry = declineAt(startBy, resolve);
    host.stop.listen(resolve);
    host.waiting?.(true);
    const end = await promise;
    host.waiting?.(false);
    clearTimeout(expiry);
    wanted.waits.delete(resolve);
    if (wanted.waits.size === 0 && line.get(key) === wanted && line.keys().next().value !== key) line.delete(key);
    return end;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await (await this.#maker)?.close();
  }

  async #serve(tenant: string, line: Map<string, Wanted>): Promise<void> {
    this.#lines.set(tenant, line);
    for (const [key, { contents, waits }] of line) {
      while (!this.#hasRoom(tenant) && waits.size > 0 && !this.#closed) await sleep(RETRY_MS);
      if (waits.size > 0) {
        const end = this.#kept.get(key) ?? (await this.#load(key, contents, tenant));
        for (const endWait of waits) endWait(end);
      }
      line.delete(key);
    }
    this.#lines.delete(tenant);
  }

  /** A budget can be too small ever to have room. The first tenant in line then goes, if it holds nothing. */
  #hasRoom(tenant: string): boolean {
    const memory = this.#memory;
    if (memory.hasRoom(tenant, USUAL_BYTES)) return true;
    const isFirst = this.#lines.keys().next().value === tenant;
    return memory.heldBy(tenant) === 0 && (isFirst || memory.limit - memory.used >= USUAL_BYTES);
  }

  async #load(key: string, contents: BundleContents, tenant: string): Promise<Bundle | RunError> {
    if (this.#closed) return BundleFailure.runError(new Error("The worker is stopping."));
    const startedAt = performance.now();
    this.#maker ??= import("./bundle-maker.ts").then(
      ({ BundleMaker }) => new BundleMaker(this.#settings, this.#memory, this.#egress),
    );
    const end = await this.#maker.then((maker) => maker.make(contents, tenant)).catch(BundleFailure.runError);
    if ("source" in end) this.#kept.add(key, end, tenant);
    this.#observer.bundleLoaded?.("source" in end, performance.now() - startedAt);
    return end;
  }
}
