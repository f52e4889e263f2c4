import type { GuestLimits } from "@fnq/engine";
import type { PackageSet, SandboxSettings } from "../options.ts";

/** The first line that a session's server reads. */
export interface ServerConfig {
  guest: "python" | "javascript" | "installer";
  /** How many cells are kept ready. */
  spares: number;
  limits: GuestLimits & { memoryMb: number; diskMb: number; processes: number };
  /** The folder of installed packages. */
  packages: string | null;
  /** Python modules to import before the fork. */
  preload: string[];
  /** The one folder outside their scratch folders that guests may write to. */
  writable: string | null;
  /** The user to become, if the server starts as root. */
  user: number;
  /** Whether the server must make the system read-only itself. */
  seal: boolean;
  /** What the session and all its runs may take, where it has a machine of its own. */
  sessionMb: number | null;
  environment: Record<string, string>;
}

/** What differs between providers. */
export interface ProviderConfig extends Pick<ServerConfig, "user" | "seal" | "sessionMb" | "environment"> {
  /** Holds `programs`, and the packages beside it. */
  root: string;
}

/** npm's own processes and threads need this much, whatever runs are given. */
const INSTALLER = { memoryMb: 2048, processes: 128, stdoutChars: 1_000_000, resultBytes: 100, jsonDepth: 1 };

/** Node looks for this name, above the folder of its guest. */
export function packagesFolder(root: string, { language }: PackageSet): string {
  return `${root}/${language === "python" ? "site-packages" : "node_modules"}`;
}

const distributionName = (spec: string): string =>
  spec
    .replace(/[^\w.-].*/, "")
    .toLowerCase()
    .replaceAll(/[-_.]+/g, "-");

/**
 * What is imported before the fork runs outside any run's limits, and one package's files can replace another's.
 * So a set is preloaded only if the operator has listed all of it.
 */
export function preloadedModules({ language, specs }: PackageSet, listed: string[]): string[] {
  const trusted = new Map(listed.map((entry) => [distributionName(entry), entry.replace(/^.*=/, "")]));
  const modules = specs.flatMap((spec) => trusted.get(distributionName(spec))?.replaceAll("-", "_") ?? []);
  return language === "python" && modules.length === specs.length ? modules : [];
}

export function functionConfig(
  packages: PackageSet,
  memoryMb: number,
  { root, ...base }: ProviderConfig,
  settings: SandboxSettings,
): ServerConfig {
  return {
    ...base,
    guest: packages.language,
    spares: 2,
    limits: {
      memoryMb,
      diskMb: settings.SANDBOX_DISK_MB,
      processes: settings.SANDBOX_PROCESSES,
      stdoutChars: settings.MAX_STDOUT_CHARS,
      resultBytes: settings.MAX_RESULT_BYTES,
      jsonDepth: settings.MAX_JSON_DEPTH,
    },
    packages: packages.specs.length > 0 ? packagesFolder(root, packages) : null,
    preload: preloadedModules(packages, settings.SANDBOX_PRELOAD),
    writable: null,
  };
}

export function installerConfig(
  packages: PackageSet,
  { root, ...base }: ProviderConfig,
  settings: SandboxSettings,
): ServerConfig {
  // The downloads lie beside what is unpacked from them.
  const limits = { ...INSTALLER, diskMb: 2 * settings.SANDBOX_PACKAGES_MB + 64 };
  const writable = packagesFolder(root, packages);
  return { ...base, guest: "installer", spares: 0, limits, packages: null, preload: [], writable };
}
