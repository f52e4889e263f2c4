import { readdir, readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { distFile } from "@fnq/assets";
import type { Egress } from "@fnq/egress";
import { MiB } from "@fnq/protocol";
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
import { trustedCertificates } from "../trusted-certificates.ts";
import { E2bAccount, EXPIRY_MS, RENEW_MS } from "./e2b-account.ts";
import { ROOT, startE2bServer } from "./e2b-server.ts";

/** A session takes no run that would end this close to the end of its lifetime. */
const MARGIN_MS = 30_000;
/** After this long without a run, a sandbox is asked whether it is there before it is given one. */
const QUIET_MS = 5000;
const RUN_USER = 61_000;
/** Another user, so that runs own none of what is installed. */
const INSTALL_USER = 61_001;
const BASE_TEMPLATE_MB = 512;

/** What is left once the kernel, the template's services and E2B's own agent have theirs. */
const usableMb = (machineMb: number): number => Math.floor(machineMb - Math.min(0.3 * machineMb, 384));

const quoted = (word: string): string => `'${word.replaceAll("'", String.raw`'\''`)}'`;

/** The programs that a sandbox runs, and `more`, as the SDK uploads them. */
async function ownFiles(more: { from: string; to: string }[]): Promise<{ path: string; data: string }[]> {
  const folder = distFile("sandbox");
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const programs = entries
    .filter(({ name }) => /\.(?:py|mjs)$/.test(name))
    .map((file) => join(file.parentPath, file.name))
    .map((from) => ({ from, to: `${ROOT}/programs/${relative(folder, from)}` }));
  return Promise.all(
    [...programs, ...more].map(async ({ from, to }) => ({ path: to, data: await readFile(from, "utf8") })),
  );
}

/** Sessions in E2B, one sandbox each. */
export class E2bProvider implements Provider {
  readonly name = "e2b";
  /** The `base` template's, until a sandbox has said what it has. */
  machineBytes = usableMb(BASE_TEMPLATE_MB) * MiB;
  readonly #settings: SandboxSettings;
  readonly #egress: Egress;
  readonly #account: E2bAccount;
  readonly #sources: PackageSources;

  constructor(settings: SandboxSettings, egress: Egress, observer: SandboxObserver) {
    this.#settings = settings;
    this.#egress = egress;
    this.#account = new E2bAccount(settings, egress, observer);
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
    const { machine, createdAt } = await this.#account.create(opening);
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
      session = await this.#setUp(machine, packages, opening);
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

  async #setUp(machine: Machine, packages: PackageSet, opening: Opening): Promise<Session> {
    const settings = this.#settings;
    const { signal } = opening;
    const starting = { ...opening, account: this.#account, startTimeoutMs: settings.SANDBOX_START_TIMEOUT_MS };
    const { files, environment } = trustedCertificates(`${ROOT}/programs`);
    const [{ memoryMB }] = await Promise.all([
      machine.getInfo({ signal }),
      ownFiles(files).then((all) => machine.files.write(all, { user: "root", signal })),
    ]);
    const base: ProviderConfig = { root: ROOT, user: RUN_USER, seal: true, sessionMb: usableMb(memoryMB), environment };
    this.machineBytes = usableMb(memoryMB) * MiB;
    if (packages.specs.length > 0) {
      const askSandbox: Ask = async (program, args) =>
        (await machine.commands.run([program, ...args].map(quoted).join(" "), { user: "root", signal })).stdout;
      const source = await this.#sources.find(packages.language, [askWorker, askSandbox]);
      const config = installerConfig(packages, { ...base, user: INSTALL_USER }, settings);
      const installer = await startE2bServer(machine, config, starting);
      try {
        // On the disk, as the sandbox may have little memory.
        const target = packagesFolder(ROOT, packages);
        await install(
          installer.session,
          { packages, source, egress: this.#egress, target, scratch: target },
          settings,
          opening,
        );
      } catch (error) {
        installer.session.end("its install failed.");
        throw error;
      }
      await installer.stop();
    }
    return (await startE2bServer(machine, functionConfig(packages, opening.memoryMb, base, settings), starting))
      .session;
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
