import type { JsonText } from "@fnq/json";
import { Refusal } from "@fnq/protocol";
import { checkCodeSize, effectiveTimeoutMs, readBody, type ParsedRequest } from "@fnq/requests";
import type { Settings } from "@fnq/settings";
import { type ExecuteFields, executeRequestSchema } from "./execute-schema.ts";
import { inputsOf } from "./inputs.ts";

const SHAPE = {
  schema: executeRequestSchema,
  inputs: ["params", "blockData", "contextVariables"],
  collections: { envVars: "object", blockNameMapping: "object", workflowVariables: "object", mountedSecrets: "array" },
} as const;
const STORAGE_CALL = /(?<![\w$.])(sim\.(?:values|files))\.read\w*\s*\(/;
/** `{{NAME}}`, and the ways to spell `environmentVariables.NAME` in either language. */
const VARIABLE_USE =
  /\{\{([^{}]+)\}\}|environmentVariables(?:(?:\?\.)?\[|\.get\()\s*["'`]([^"'`\n]+)|environmentVariables\??\.([\w$]+)/g;

const isGiven = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

/** Going on without these would give the function wrong inputs, or lose its files, with no word. */
function refuseStorage(fields: ExecuteFields): void {
  const files = (fields.outputs as { files?: unknown } | null | undefined)?.files;
  const exportsFile = Array.isArray(files) && files.some((file: { sandboxPath?: unknown } | null) => file?.sandboxPath);
  const need =
    ["sandboxId", "_sandboxFiles", "outputSandboxPath"].find((field) => isGiven(fields[field])) ??
    (exportsFile ? "outputs.files with a sandboxPath" : STORAGE_CALL.exec(fields.code)?.[1]);
  if (need) {
    throw new Refusal(
      "invalid_request",
      `${need} is not supported: it needs the caller's own storage, which fnq cannot reach.`,
    );
  }
}

function scopedVariables({ envVars, secretScope, mountedSecrets }: ExecuteFields): Record<string, string> {
  if (secretScope !== "selected") return envVars ?? {};
  const mounted = new Set(mountedSecrets);
  return Object.fromEntries(Object.entries(envVars ?? {}).filter(([name]) => mounted.has(name)));
}

/** Reads an existing executor's request as a run that has `remainingMs` left. Throws a {@link Refusal}. */
export function readExecuteRequest(text: JsonText, remainingMs: number, settings: Settings): ParsedRequest {
  const { fields, parts } = readBody(text, SHAPE, settings);
  const { code, executionId, workspaceId } = fields;
  checkCodeSize(code, settings);
  refuseStorage(fields);

  const language = fields.language ?? "javascript";
  const profile = settings.EXECUTOR_PROFILE;
  if (language === "python" && profile !== "workflow") {
    throw new Refusal("invalid_request", `language: python needs EXECUTOR_PROFILE to be workflow, not ${profile}.`);
  }
  const askedMs = Number(fields.timeout) || effectiveTimeoutMs(profile, undefined, settings);
  const leftMs = Math.max(remainingMs, 1);
  const timeoutMs = Math.ceil(Math.min(askedMs, leftMs, settings.EXECUTION_TIMEOUT_MAX * 1000));
  // Sim writes values into this copy. It is only for showing, so a large one is no reason to refuse the run.
  const sourceCode =
    fields.sourceCode && fields.sourceCode.length <= settings.MAX_CODE_BYTES ? fields.sourceCode : undefined;
  const { input, ...names } = inputsOf(fields, parts, settings);
  return {
    spec: { code, language, profile, timeoutMs, packages: [], ...names, sim: { sourceCode } },
    input,
    credentials: { env: scopedVariables(fields) },
    ttlMs: Math.min(settings.QUEUE_TTL_MS, leftMs),
    tenant: workspaceId || undefined,
    workflow: executionId ? { id: executionId } : undefined,
    retrySafe: false,
  };
}

/**
 * The variables that the code names, which the caller then hides in its own logs. The text is searched and not
 * parsed, so a name in a comment counts too: one too many does no harm.
 */
export function variablesNamed({ spec, credentials }: ParsedRequest): string[] {
  const names = Array.from(spec.code.matchAll(VARIABLE_USE), ([, ...groups]) => groups.join("").trim());
  return [...new Set(names)].filter((name) => Object.hasOwn(credentials.env, name)).sort();
}
