import type { Egress } from "@fnq/egress";
import { Stop } from "@fnq/engine";
import { type PackageSet, SandboxFailure, type SandboxSettings, unavailable } from "../options.ts";
import type { Opening } from "../provider.ts";
import type { Session } from "../session/session.ts";
import { installFailure, type PackageSource } from "./package-sources.ts";

export interface Install {
  packages: PackageSet;
  source: PackageSource;
  egress: Egress;
  /** The folder to install into, and the one to work in, as the session sees them. */
  target: string;
  scratch: string;
}

/** Installs a set as the one run of an installer's session. Resolves to its size in bytes. */
export async function install(
  session: Session,
  { packages, source, egress, target, scratch }: Install,
  settings: SandboxSettings,
  { tenant, signal, chargeInstall }: Pick<Opening, "tenant" | "signal" | "chargeInstall">,
): Promise<number> {
  const { SANDBOX_INSTALL_TIMEOUT_MS: timeoutMs, SANDBOX_PACKAGES_MB: mostMb } = settings;
  const { environment, npmrc } = source;
  const payload = JSON.stringify({ ...packages, environment, npmrc, target, scratch, mostMb });
  let output = "";
  const memory = chargeInstall();
  const abort = (): void => session.end("it was closed while it was installing.");
  signal.addEventListener("abort", abort);
  if (signal.aborted) abort();
  const outcome = await session.run({
    timeoutMs,
    payload: [payload],
    egress: () => egress.forInstall(tenant, source.hosts),
    memory,
    stop: new Stop(),
    log: (text) => void (output += text),
  }).result;
  memory.release();
  signal.removeEventListener("abort", abort);
  if (!outcome) throw unavailable(await session.ended);
  if (!outcome.error) return Number(outcome.result);

  const { code, message } = outcome.error;
  const cause = code === "timeout" ? `It took more than ${timeoutMs} ms (SANDBOX_INSTALL_TIMEOUT_MS).` : message;
  const printed = output + (outcome.log ?? "");
  throw new SandboxFailure("package_install_failed", installFailure(packages.specs, source, cause, printed));
}
