import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { distFile } from "@fnq/assets";
import { z } from "zod";
import { SandboxFailure, type SandboxLanguage, type SandboxSettings } from "../options.ts";

/** Where one language's packages come from. Only an installer is ever given this. */
export interface PackageSource {
  /** Tells one registry's installed sets from another's. It holds no credentials. */
  identity: string;
  /** What an install may reach, as entries of an allowlist. */
  hosts: string[];
  environment: Record<string, string>;
  npmrc: string;
  /** To be masked in what the installer prints. */
  credentials: string[];
}

/** Runs a program, and resolves to what it printed. */
export type Ask = (program: string, args: string[]) => Promise<string>;

const pipSettings = z.object({ indexes: z.array(z.string()), defaultHost: z.string(), defaultFilesHost: z.string() });

/** In the root folder, so that no project's own `.npmrc` counts. */
export const askWorker: Ask = async (program, args) =>
  (await promisify(execFile)(program, args, { cwd: "/", timeout: 30_000 })).stdout;

const isWeb = (url: URL | null): url is URL => url?.protocol === "http:" || url?.protocol === "https:";
const hostOf = (url: URL): string => `${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`;
const decoded = (text: string): string =>
  new URLSearchParams(`=${text.replaceAll(/[+&]/g, encodeURIComponent)}`).get("") ?? "";

/** A user name with no password is a token. */
function credentialsIn({ username, password }: URL): string[] {
  return [password || username, decoded(password || username)];
}

/** Finds the registries: in the settings, or else as pip and npm are set. */
export class PackageSources {
  readonly #settings: SandboxSettings;
  readonly #known = new Map<SandboxLanguage, PackageSource>();

  constructor(settings: SandboxSettings) {
    this.#settings = settings;
  }

  /** Each of `askers` is asked in turn, until one has the installer. */
  async find(language: SandboxLanguage, askers: Ask[]): Promise<PackageSource> {
    let source = this.#known.get(language);
    if (!source) {
      const ask: Ask = (program, args) =>
        askers
          .reduce((answer, next) => answer.catch(() => next(program, args)), Promise.reject<string>())
          .catch(() => "");
      source = await (language === "python" ? this.#pip(ask) : this.#npm(ask));
      source.hosts.push(...this.#settings.SANDBOX_REGISTRY_HOSTS.split(",").filter((entry) => entry.trim()));
      this.#known.set(language, source);
    }
    return source;
  }

  async #pip(ask: Ask): Promise<PackageSource> {
    const printed = await ask("python3", ["-I", "-c", await readFile(distFile("sandbox/pip_settings.py"), "utf8")]);
    const own = printed ? pipSettings.parse(JSON.parse(printed)) : undefined;
    const urls = (this.#settings.SANDBOX_PIP_INDEX_URL ?? own?.indexes ?? [])
      .map((url) => URL.parse(url))
      .filter(isWeb);
    const [first, ...others] = urls;
    if (!first) throw notFound("pip", "SANDBOX_PIP_INDEX_URL");
    const files = own && urls.some(({ host }) => host === own.defaultHost) ? [`${own.defaultFilesHost}:443`] : [];
    const plain = urls.filter(({ protocol }) => protocol === "http:");
    return {
      identity: urls.map(({ origin, pathname }) => origin + pathname).join(" "),
      hosts: [...urls.map(hostOf), ...files],
      environment: {
        PIP_INDEX_URL: first.href,
        PIP_EXTRA_INDEX_URL: others.join(" "),
        // pip passes over an index with no TLS unless it is told that this is meant.
        PIP_TRUSTED_HOST: plain.map(({ host }) => host).join(" "),
      },
      npmrc: "",
      credentials: urls.flatMap(credentialsIn),
    };
  }

  async #npm(ask: Ask): Promise<PackageSource> {
    const { SANDBOX_NPM_REGISTRY, SANDBOX_NPM_TOKEN: token = "" } = this.#settings;
    const url = URL.parse(SANDBOX_NPM_REGISTRY ?? (await ask("npm", ["config", "get", "registry"])).trim());
    if (!isWeb(url)) throw notFound("npm", "SANDBOX_NPM_REGISTRY");
    const prefix = `//${url.host}${url.pathname.replace(/\/?$/, "/")}`;
    const basic = url.username && Buffer.from(`${decoded(url.username)}:${decoded(url.password)}`).toString("base64");
    const entries = { registry: url.protocol + prefix, [`${prefix}:_authToken`]: token, [`${prefix}:_auth`]: basic };
    return {
      identity: url.protocol + prefix,
      hosts: [hostOf(url)],
      environment: {},
      npmrc: Object.entries(entries)
        .flatMap(([name, value]) => (value ? [`${name}=${JSON.stringify(value)}\n`] : []))
        .join(""),
      credentials: [token, basic, ...credentialsIn(url)],
    };
  }
}

function notFound(installer: string, setting: string): SandboxFailure {
  const message = `${installer} is missing, or is set to no http or https registry. The operator can install it, or set ${setting}.`;
  return new SandboxFailure("package_install_failed", message);
}

const SHOWN = { lines: 15, chars: 4000 };

/** The message for a failed install: its cause, and the installer's last lines without the registry's credentials. */
export function installFailure(specs: string[], { credentials }: PackageSource, cause: string, output: string): string {
  const masked = credentials.filter(Boolean).reduce((text, secret) => text.replaceAll(secret, "***"), output);
  const lastLines = masked.trim().split("\n").slice(-SHOWN.lines).join("\n").slice(-SHOWN.chars);
  return `Installing ${specs.join(", ").slice(0, 500)} failed. ${cause}\n${lastLines}`.trim();
}
