import { readdir, readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { distFile } from "@fnq/assets";
import { EgressPolicy } from "@fnq/egress";
import type { Sandbox as Machine } from "e2b";
import {
  type PackageSet,
  SandboxFailure,
  type SandboxObserver,
  type SandboxSettings,
  unavailable,
} from "../options.ts";
import { install } from "../packages/install.ts";
import { type Ask, askWorker, PackageSources } from "../packages/package-sources.ts";
import type { Opening, Provider, Sandbox } from "../provider.ts";
import { installerConfig, packagesFolder, type ProviderConfig, functionConfig } from "../session/server-config.ts";
import type { Session } from "../session/session.ts";
import { E2bAccount, EXPIRY_MS, RENEW_MS } from "./e2b-account.ts";
import { ROOT, startE2bServer } from "./e2b-server.ts";
import { installRules, networkRules, type NetworkRules } from "./network-rules.ts";

/** A session takes no run that would end this close to the end of its lifetime. */
const MARGIN_MS = 30_000;
/** After this long without a run, a sandbox is asked whether it is there before it is given one. */
const QUIET_MS = 5000;
const FOR_RUNS: ProviderConfig = { root: ROOT, user: 61_000, seal: true, proxySocket: null, environment: {} };
/** Another user, so that runs own none of what is installed. */
const INSTALLER: ProviderConfig = { ...FOR_RUNS, user: 61_001 };

const quoted = (word: string): string => `'${word.replaceAll("'", String.raw`'\''`)}'`;

async function programFiles(): Promise<{ path: string; data: string }[]> {
  const folder = distFile("sandbox");
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const paths = entries
    .filter(({ name }) => /\.(?:py|mjs)$/.test(name))
    .map((file) => join(file.parentPath, file.name));
  return Promise.all(
    paths.map(async (path) => ({
      path: `${ROOT}/programs/${relative(folder, path)}`,
      data: await readFile(path, "utf8"),
    })),
  );
}

/** Sessions in E2B, one sandbox each. */
export class E2bProvider implements Provider {
  readonly name = "e2b";
  readonly #settings: SandboxSettings;
  readonly #rules: NetworkRules;
  readonly #account: E2bAccount;
  readonly #sources: PackageSources;

  constructor(settings: SandboxSettings, policy: EgressPolicy, observer: SandboxObserver) {
    this.#settings = settings;
    this.#rules = networkRules(policy.allowances);
    this.#account = new E2bAccount(settings, observer);
    this.#sources = new PackageSources(settings);
  }

  whyTooLong(timeoutMs: number): string | undefined {
    const { E2B_MAX_LIFETIME } = this.#settings;
    const longestMs = E2B_MAX_LIFETIME * 1000 - MARGIN_MS;
    if (timeoutMs <= longestMs) return undefined;
    return (
      `A timeout of ${timeoutMs} ms does not fit in an E2B sandbox, which lives for ${E2B_MAX_LIFETIME} s at most ` +
      `(E2B_MAX_LIFETIME). Set timeoutMs to ${longestMs} or less.`
    );
  }

  async open(packages: PackageSet, opening: Opening): Promise<Sandbox> {
    const { machine, createdAt } = await this.#account.create(this.#rules, opening);
    const endsAt = createdAt + this.#settings.E2B_MAX_LIFETIME * 1000;
    let session: Session | undefined;
    const renew = (): void => {
      machine.setTimeout(Math.max(Math.min(EXPIRY_MS, endsAt - Date.now()), 1000)).catch((error: unknown) => {
        // Any other failure may pass before the sandbox expires.
        const { kind, why } = this.#account.report(error);
        if (kind === "sandbox_gone") session?.end(why);
      });
    };
    const renewal = setInterval(renew, RENEW_MS).unref();
    const close = async (): Promise<void> => {
      clearInterval(renewal);
      session?.end("it was closed.");
      await machine.kill().catch((error: unknown) => this.#account.report(error));
    };

    try {
      session = await this.#setUp(machine, packages, opening.signal);
      return { session, expiresAt: endsAt - MARGIN_MS, confirm: this.#confirmer(machine, session), close };
    } catch (error) {
      await close();
      throw error instanceof SandboxFailure || opening.signal.aborted
        ? error
        : unavailable(this.#account.report(error).why);
    }
  }

  close(): Promise<void> {
    return this.#account.close();
  }

  async #setUp(machine: Machine, packages: PackageSet, signal: AbortSignal): Promise<Session> {
    const settings = this.#settings;
    const starting = { account: this.#account, startTimeoutMs: settings.SANDBOX_START_TIMEOUT_MS, signal };
    await machine.files.write(await programFiles(), { user: "root", signal });
    if (packages.specs.length > 0) {
      const askSandbox: Ask = async (program, args) =>
        (await machine.commands.run([program, ...args].map(quoted).join(" "), { user: "root", signal })).stdout;
      const source = await this.#sources.find(packages.language, [askWorker, askSandbox]);
      await machine.updateNetwork(installRules(new EgressPolicy(source.hosts.join(",")).allowances), { signal });
      const installer = await startE2bServer(machine, installerConfig(packages, INSTALLER, settings), starting);
      try {
        // On the disk, as the sandbox may have little memory.
        const target = packagesFolder(ROOT, packages);
        await install(installer.session, { packages, source, target, scratch: target }, settings, signal);
      } catch (error) {
        installer.session.end("its install failed.");
        throw error;
      }
      await installer.stop();
      await machine.updateNetwork(this.#rules, { signal });
    }
    return (await startE2bServer(machine, functionConfig(packages, FOR_RUNS, settings), starting)).session;
  }

  /** A run that is sent to a dead sandbox cannot be told from one that died in it, and may not be repeated. */
  #confirmer(machine: Machine, session: Session): Sandbox["confirm"] {
    let usedAt = Date.now();
    let asking: Promise<void> | undefined;
    const ask = async (): Promise<void> => {
      try {
        if (!(await machine.isRunning())) session.end("its E2B sandbox is gone.");
      } catch (error) {
        session.end(this.#account.report(error).why);
      }
      asking = undefined;
    };
    return () => {
      if (Date.now() - usedAt > QUIET_MS) asking ??= ask();
      usedAt = Date.now();
      return asking;
    };
  }
}
