import { subtle } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { distFile } from "@fnq/assets";
import type { Budget } from "@fnq/budget";
import type { Egress } from "@fnq/egress";
import type { Bundle, PackageImport } from "@fnq/engine";
import { MiB } from "@fnq/protocol";
import { cacheFolder, type Fill, PackageCache } from "@fnq/sandbox/package-cache";
import { askWorker, type PackageSource, PackageSources } from "@fnq/sandbox/package-sources";
import type { Settings } from "@fnq/settings";
import pLimit, { type LimitFunction } from "p-limit";
import { BundleFailure } from "./bundle-failure.ts";
import type { BundleOrder } from "./child/bundle.ts";
import { type ProcessOwner, runLimited } from "./limited-process.ts";
import { install } from "./npm.ts";

const BUNDLE_NAME = "bundle.js";
/** What a bundle counts as on disk, which keeps the cache's entries few enough to look through. */
const LEAST_BYTES = MiB;

/** All that a bundle depends on. Both lists are sorted. */
export interface BundleContents {
  specs: string[];
  imports: PackageImport[];
}

const hashOf = async (bytes: Uint8Array<ArrayBuffer>): Promise<string> =>
  Buffer.from(await subtle.digest("SHA-256", bytes)).toString("base64url");

/**
 * Finds a bundle on disk, or makes it. Sets and bundles are both entries of the sandbox's cache, so they share its
 * bound, and outlast the worker. No code of a package runs while they are made, so tenants can share them.
 */
export class BundleMaker {
  readonly #settings: Settings;
  readonly #memory: Budget;
  readonly #egress: Egress;
  readonly #cache: PackageCache;
  readonly #sources: PackageSources;
  readonly #slots: LimitFunction;
  readonly #closing = new AbortController();
  /** Another version of the bundling process may bundle differently. */
  #version: Promise<string> | undefined;

  constructor(settings: Settings, memory: Budget, egress: Egress) {
    this.#settings = settings;
    this.#memory = memory;
    this.#egress = egress;
    this.#cache = new PackageCache(cacheFolder(settings.SANDBOX_CACHE_DIR), settings.SANDBOX_CACHE_MB * MiB, undefined);
    this.#sources = new PackageSources(settings);
    this.#slots = pLimit(settings.BUNDLE_CONCURRENCY);
  }

  async make(contents: BundleContents, tenant: string): Promise<Bundle> {
    const source = await this.#sources.find("javascript", [askWorker]);
    this.#version ??= readFile(distFile("bundler/bundle.cjs")).then(hashOf);
    const identity = JSON.stringify(["bundle", contents, source.identity, await this.#version]);
    const fill: Fill = (folder, signal) =>
      this.#slots(() => this.#build(contents, source, folder, { tenant, memory: this.#memory, signal }));
    const held = await this.#cache.hold(identity, fill, this.#closing.signal);
    const bytes = await readFile(join(held.folder, BUNDLE_NAME)).finally(held.release);
    return { id: await hashOf(bytes), source: bytes };
  }

  async close(): Promise<void> {
    this.#closing.abort(new Error("The worker is stopping."));
    await this.#cache.settled();
  }

  async #build(
    { specs, imports }: BundleContents,
    source: PackageSource,
    folder: string,
    owner: ProcessOwner,
  ): Promise<number> {
    const settings = this.#settings;
    // A sandbox's set also has the links to programs, and the optional dependencies, which are mostly native code.
    const set = await this.#cache.hold(
      JSON.stringify(["for isolates", specs, source.identity]),
      (into, signal) => install({ specs, source, egress: this.#egress, folder: into }, settings, { ...owner, signal }),
      owner.signal,
    );
    const order: BundleOrder = {
      folder: set.folder,
      imports,
      wasmFile: createRequire(import.meta.url).resolve("esbuild-wasm/esbuild.wasm"),
      outputFile: join(folder, BUNDLE_NAME),
      maxMb: settings.BUNDLE_SIZE_MB,
    };
    const { failure, refused, writtenBytes } = await runLimited(
      {
        program: "bundle",
        input: JSON.stringify(order),
        folder,
        readable: [set.folder, order.wasmFile],
        timeoutMs: [settings.BUNDLE_TIMEOUT_MS, "BUNDLE_TIMEOUT_MS"],
        memoryMb: [settings.BUNDLE_MEMORY_MB, "BUNDLE_MEMORY_MB"],
      },
      owner,
    ).finally(set.release);
    if (!failure) return Math.max(writtenBytes, LEAST_BYTES);
    const heading = `Bundling ${specs.join(", ").slice(0, 500)} for the isolate failed.`;
    throw new BundleFailure(refused ? "import_not_allowed" : "package_install_failed", `${heading} ${failure}`);
  }
}
