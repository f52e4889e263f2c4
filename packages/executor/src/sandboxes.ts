import type { Budget } from "@fnq/budget";
import { type Egress, EgressPolicy } from "@fnq/egress";
import { type Declined, ended, type EngineResult } from "@fnq/engine";
import type { ProviderName, SandboxEngine, SandboxHost, CompiledSandboxRun, SandboxObserver } from "@fnq/sandbox";
import type { Settings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";

const NO_KEY = "E2B_ENABLED is set, but E2B_API_KEY is not.";

/** Chooses the sandbox provider, and loads it only when it is needed, so that isolate runs start without it. */
export class Sandboxes {
  /** Absent when none is on. */
  readonly provider: ProviderName | undefined;
  readonly #settings: Settings;
  readonly #memory: Budget;
  readonly #egress: Egress;
  readonly #observer: SandboxObserver;
  #engine: Promise<SandboxEngine> | undefined;
  #closed = false;

  constructor(settings: Settings, memory: Budget, egress: Egress, observer: SandboxObserver) {
    // It throws for an entry that is not valid, which should not have to wait for the first install.
    void new EgressPolicy(settings.SANDBOX_REGISTRY_HOSTS, "SANDBOX_REGISTRY_HOSTS");
    this.provider = settings.E2B_ENABLED ? "e2b" : settings.LOCAL_SANDBOX_ENABLED ? "local" : undefined;
    this.#settings = settings;
    this.#memory = memory;
    this.#egress = egress;
    this.#observer = observer;
  }

  /** Throws a {@link StartError} for settings that cannot work. */
  checkSettings(): void {
    if (this.#lacksKey) throw new StartError(`Bad setting E2B_API_KEY: ${NO_KEY}`);
  }

  async run(compiled: CompiledSandboxRun, host: SandboxHost): Promise<EngineResult | Declined> {
    const { provider } = this;
    if (!provider) {
      const what = compiled.language === "python" ? "Python" : "JavaScript that uses import or require";
      const remedy = "The operator can set E2B_ENABLED, or LOCAL_SANDBOX_ENABLED.";
      return ended({ code: "sandbox_disabled", message: `${what} runs in a sandbox, and none is on. ${remedy}` });
    }
    if (this.#lacksKey) return ended({ code: "sandbox_unavailable", message: NO_KEY });
    if (this.#closed) return ended({ code: "sandbox_unavailable", message: "The worker is stopping." });
    this.#engine ??= import("@fnq/sandbox").then(({ SandboxEngine }) =>
      SandboxEngine.load(provider, this.#settings, this.#memory, this.#egress, this.#observer),
    );
    return (await this.#engine).run(compiled, host);
  }

  async settled(): Promise<void> {
    await (await this.#engine)?.settled();
  }

  async close(): Promise<void> {
    this.#closed = true;
    await (await this.#engine)?.close();
  }

  get #lacksKey(): boolean {
    return this.provider === "e2b" && !this.#settings.E2B_API_KEY;
  }
}
