import type { Egress } from "@fnq/egress";
import { MiB } from "@fnq/protocol";
import { type PackageSet, SandboxFailure, type SandboxObserver, type SandboxSettings } from "../options.ts";
import { install } from "../packages/install.ts";
import { cacheFolder, type HeldSet, PackageCache } from "../packages/package-cache.ts";
import { type Ask, askWorker, PackageSources } from "../packages/package-sources.ts";
import type { Opening, Provider, Sandbox } from "../provider.ts";
import {
  installerConfig,
  packagesFolder,
  type ProviderConfig,
  functionConfig,
  type ServerConfig,
} from "../session/server-config.ts";
import { type Mount, ROOT } from "./bubblewrap.ts";
import { startLocalServer } from "./local-server.ts";
import { findToolchain, type Toolchain } from "./toolchain.ts";

/** Sessions under bubblewrap, on the worker's own machine. */
export class LocalProvider implements Provider {
  readonly name = "local";
  readonly #settings: SandboxSettings;
  readonly #egress: Egress;
  readonly #observer: SandboxObserver;
  readonly #sources: PackageSources;
  #tools: Promise<Toolchain> | undefined;
  #cache: PackageCache | undefined;
  #hasWorked = false;
  #whyOff: string | undefined;

  constructor(settings: SandboxSettings, egress: Egress, observer: SandboxObserver) {
    this.#settings = settings;
    this.#egress = egress;
    this.#observer = observer;
    this.#sources = new PackageSources(settings);
  }

  async open(packages: PackageSet, opening: Opening): Promise<Sandbox> {
    const tools = await (this.#tools ??= findToolchain(this.#settings.LOCAL_SANDBOX_PYTHON)).catch((error: Error) => {
      this.#tools = undefined;
      throw this.#off(error.message);
    });
    const set = packages.specs.length > 0 ? await this.#installed(tools, packages, opening) : undefined;
    try {
      const mounts = set ? [{ from: set.folder, to: packagesFolder(ROOT, packages) }] : [];
      const configure = (base: ProviderConfig): ServerConfig =>
        functionConfig(packages, opening.memoryMb, base, this.#settings);
      const sandbox = await this.#start(tools, configure, mounts, opening);
      return { ...sandbox, close: () => sandbox.close().then(() => set?.release()) };
    } catch (error) {
      await set?.release();
      throw error;
    }
  }

  async close(): Promise<void> {
    await this.#cache?.settled();
  }

  async #start(
    tools: Toolchain,
    configure: (base: ProviderConfig) => ServerConfig,
    mounts: Mount[],
    opening: Opening,
  ): Promise<Sandbox> {
    const startTimeoutMs = this.#settings.SANDBOX_START_TIMEOUT_MS;
    try {
      const sandbox = await startLocalServer({ tools, configure, mounts, startTimeoutMs }, opening);
      this.#hasWorked = true;
      return sandbox;
    } catch (error) {
      // Until one has started, a failure says that this machine cannot hold a sandbox.
      if (this.#hasWorked || opening.signal.aborted) throw error;
      throw this.#off(SandboxFailure.from(error).why);
    }
  }

  #off(why: string): SandboxFailure {
    if (why !== this.#whyOff) this.#observer.sandboxOff?.((this.#whyOff = why));
    const remedy = "The operator can put that right, or set E2B_ENABLED.";
    return new SandboxFailure("sandbox_disabled", `The local sandbox is off: ${why.replace(/\.?$/, ".")} ${remedy}`);
  }

  /** No code of a package runs while it is installed, so tenants can share what was. */
  async #installed(tools: Toolchain, packages: PackageSet, opening: Opening): Promise<HeldSet> {
    const settings = this.#settings;
    this.#cache ??= new PackageCache(
      cacheFolder(settings.SANDBOX_CACHE_DIR),
      settings.SANDBOX_CACHE_MB * MiB,
      tools.user,
    );
    const askOwn: Ask = (program, args) => askWorker(program === "npm" ? (tools.npm ?? program) : tools.python, args);
    const source = await this.#sources.find(packages.language, [askOwn, askWorker]);
    const runtime = packages.language === "python" ? tools.pythonVersion : process.versions.modules;

    const fill = async (from: string, signal: AbortSignal): Promise<number> => {
      const target = packagesFolder(ROOT, packages);
      const filling = { ...opening, signal };
      const configure = (base: ProviderConfig): ServerConfig => installerConfig(packages, base, settings);
      const sandbox = await this.#start(tools, configure, [{ from, to: target, writable: true }], filling);
      try {
        return await install(
          sandbox.session,
          { packages, source, egress: this.#egress, target, scratch: "/tmp" },
          settings,
          filling,
        );
      } finally {
        await sandbox.close();
      }
    };
    return this.#cache.hold(JSON.stringify([packages, source.identity, runtime, process.arch]), fill, opening.signal);
  }
}
