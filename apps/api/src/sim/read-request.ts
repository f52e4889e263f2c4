import type { JsonText } from "@fnq/json";
import {
  checkCodeSize,
  conceal,
  effectiveTimeoutMs,
  InputNames,
  invalid,
  type Layout,
  type ParsedRequest,
  readBody,
} from "@fnq/requests";
import type { Settings } from "@fnq/settings";
import { storageCall } from "./code-scan.ts";
import { type ExecuteFields, executeRequestSchema, toolContextSchema } from "./execute-schema.ts";
import { CONTEXT, inputsOf, pickMembers } from "./inputs.ts";

export { variablesNamed } from "./code-scan.ts";

const VARIABLE: Layout = { kind: "object", child: () => "unread" };
const COLLECTIONS = new Map<string, Layout | undefined>([
  ["envVars", { kind: "object" }],
  ["blockNameMapping", { kind: "object" }],
  ["workflowVariables", { kind: "object", child: () => VARIABLE }],
  ["mountedSecrets", { kind: "array" }],
  ["outputs", undefined],
  ["_sandboxFiles", { kind: "array", child: () => "unread" }],
]);
const FIELDS: Layout = { kind: "object", child: (key) => (COLLECTIONS.has(key) ? COLLECTIONS.get(key) : "unread") };
const REQUEST = { schema: executeRequestSchema, layout: FIELDS, levels: 1 };
const TOOL_CONTEXT = { schema: toolContextSchema, layout: FIELDS, levels: 1 };

const isGiven = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

/** Going on without these would give the function wrong inputs, or lose its files, with no word. */
function refuseStorage(fields: ExecuteFields): void {
  const files = (fields.outputs as { files?: unknown } | null | undefined)?.files;
  const exportsFile = Array.isArray(files) && files.some((file: { sandboxPath?: unknown } | null) => file?.sandboxPath);
  const need =
    ["sandboxId", "_sandboxFiles", "outputSandboxPath"].find((field) => isGiven(fields[field])) ??
    (exportsFile ? "outputs.files with a sandboxPath" : storageCall(fields.code, fields.language ?? "javascript"));
  if (need) throw invalid(`${need} is not supported: it needs the caller's own storage, which fnq cannot use.`);
}

function toolContext(json: Buffer | undefined, settings: Settings): Pick<ExecuteFields, "executionId" | "workspaceId"> {
  return json?.toString("utf8", 0, 1) === "{" ? readBody(json, TOOL_CONTEXT, settings).fields : {};
}

function scopedVariables({ envVars, secretScope, mountedSecrets }: ExecuteFields): Record<string, string> {
  if (secretScope !== "selected") return envVars ?? {};
  const mounted = new Set(mountedSecrets);
  return Object.fromEntries(Object.entries(envVars ?? {}).filter(([name]) => mounted.has(name)));
}

/** Reads Sim's request as a run that has `remainingMs` left. Throws a `Refusal`. */
export function readExecuteRequest(text: JsonText, remainingMs: number, settings: Settings): ParsedRequest {
  const { fields, parts } = readBody(text, REQUEST, settings);
  const { code } = fields;
  checkCodeSize(code, settings);
  refuseStorage(fields);

  const language = fields.language ?? "javascript";
  const profile = settings.EXECUTOR_PROFILE;
  if (language === "python" && profile !== "workflow") {
    throw invalid(`language: python needs EXECUTOR_PROFILE to be workflow, not ${profile}.`);
  }
  const askedMs = Number(fields.timeout) || effectiveTimeoutMs(profile, undefined, settings);
  const leftMs = Math.max(remainingMs, 1);
  const timeoutMs = Math.ceil(Math.min(askedMs, leftMs, settings.EXECUTION_TIMEOUT_MAX * 1000));
  // Sim writes values into this copy. It is only for showing, so a large one is no reason to refuse the run.
  const sourceCode =
    fields.sourceCode && fields.sourceCode.length <= settings.MAX_CODE_BYTES ? fields.sourceCode : undefined;
  const { input, blockNames, blocksWithoutOutput } = inputsOf(fields, parts, settings);
  const paramNames = new InputNames(code, 1, settings).of(parts.get("params")).filter((name) => name !== CONTEXT);
  const fromSim = pickMembers(parts.get("params"), [CONTEXT, "envVars"], settings);
  const context = toolContext(fromSim.get(CONTEXT), settings);
  const executionId = fields.executionId || context.executionId;
  const sim = { sourceCode, blocksWithoutOutput };
  const parsed: ParsedRequest = {
    spec: { code, language, profile, timeoutMs, packages: [], blockNames, paramNames, sim },
    input,
    credentials: { env: scopedVariables(fields) },
    ttlMs: Math.min(settings.QUEUE_TTL_MS, leftMs),
    tenant: fields.workspaceId || context.workspaceId || undefined,
    workflow: executionId ? { id: executionId } : undefined,
    retrySafe: false,
  };
  // A variable's value can be anywhere: in a custom tool's params, in another block's output, or in the shown code.
  const hasVariables = Object.keys(fields.envVars ?? {}).length > 0 || fromSim.has("envVars");
  return hasVariables ? conceal(parsed) : parsed;
}
