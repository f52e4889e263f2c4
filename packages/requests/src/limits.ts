import { isEntry, NOT_AN_ENTRY } from "@fnq/egress/policy";
import type { RunSpec } from "@fnq/engine";
import type { Settings } from "@fnq/settings";
import { excerpt, invalid } from "./read-body.ts";

type Asked = Pick<RunSpec, "code" | "language" | "profile" | "engine" | "limits">;
type Cap = [megabytes: number, setting: string];

/**
 * Without `engine`, only compiling workflow JavaScript tells if it needs a sandbox. Code that has neither word
 * cannot need one. Other code gets the higher cap here, and its engine then holds it to its own.
 */
function memoryCap({ code, language, profile, engine }: Asked, settings: Settings): Cap {
  const sandbox: Cap = [settings.SANDBOX_MEMORY_MB, "SANDBOX_MEMORY_MB"];
  const isolate: Cap = [Math.max(settings.ISOLATE_MEMORY_MAX_MB, settings.ISOLATE_MEMORY_MB), "ISOLATE_MEMORY_MAX_MB"];
  if (language === "python" || engine === "sandbox") return sandbox;
  const mayNeedSandbox = !engine && profile === "workflow" && /\b(?:import|require)\b/.test(code);
  return mayNeedSandbox && sandbox[0] > isolate[0] ? sandbox : isolate;
}

/** Throws a `Refusal` for what the schema cannot judge. The other limits can only take away, so they have no cap. */
export function checkLimits(asked: Asked, settings: Settings): void {
  const { memoryMb, egress = [] } = asked.limits ?? {};
  if (memoryMb !== undefined) {
    const [cap, setting] = memoryCap(asked, settings);
    if (memoryMb > cap) throw invalid(`limits.memoryMb: ${memoryMb} is more than the ${cap} allowed (${setting}).`);
  }
  const bad = egress.findIndex((entry) => !isEntry(entry));
  if (bad !== -1) throw invalid(`limits.egress.${bad}: ${excerpt(egress[bad] ?? "")} ${NOT_AN_ENTRY}`);
}
