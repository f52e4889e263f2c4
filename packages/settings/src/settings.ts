import { totalmem } from "node:os";
import { LONGEST_TIMER_MS, MiB } from "@fnq/protocol";
import { z } from "zod";
import { egressSettings } from "./egress-settings.ts";
import { importsSettings } from "./imports-settings.ts";
import { isolateSettings } from "./isolate-settings.ts";
import { sandboxSettings } from "./sandbox-settings.ts";
import { flag, integer, list, MINUTE_MS, port, seconds, textBytes } from "./setting-types.ts";
import { StartError } from "./start-error.ts";
import { wandSettings } from "./wand-settings.ts";

/** Every setting, with its type, unit and default. All are environment variables. */
export const settingsSchema = z.object({
  HOST: z
    .string()
    .default("127.0.0.1")
    .describe("The address to listen on. The API needs `API_KEYS` for any but loopback."),
  PORT: port.default(8080).describe("The API's port, and a worker's port for probes and metrics."),
  METRICS_PORT: port
    .optional()
    .describe("Another port for `/metrics` and the probes, which asks for no key. By default they are on `PORT`."),
  LOG_LEVEL: z
    .enum(["debug", "info", "warn", "error", "silent"])
    .default("info")
    .describe("`debug`, `info`, `warn`, `error` or `silent`."),
  REDIS_URL: z
    .string()
    .regex(
      /^rediss?(?::\/\/|\+sentinel:\/\/[^/]+\/[^/])/i,
      "must be a redis:// or rediss:// URL, or redis+sentinel://host:port,host:port/NAME",
    )
    .optional()
    .describe(
      "One server or any node of a cluster, as `redis://` or `rediss://`, or `redis+sentinel://host:port,host:port/NAME`. Without it, `fnq dev` starts a Redis of its own.",
    ),
  REDIS_PARTITIONS: integer(1, 256)
    .optional()
    .describe(
      "The queues over which tenants are spread. By default what Redis already holds, or else 1 on one server and 16 on a cluster.",
    ),
  REDIS_NAMESPACE: z
    .string()
    .regex(/^[\w.-]+$/, "must be letters, digits, dots, hyphens or underscores")
    .default("fnq")
    .describe("What every key starts with. Queues with different namespaces can share a Redis."),
  API_KEYS: list
    .refine(
      (keys) => keys.every((key) => /^[\w.-]+:[!-~]{16,}$/.test(key)),
      "must be a comma-separated list of caller:key, each key of 16 characters or more",
    )
    .transform((keys) =>
      keys.map((entry) => ({ caller: entry.slice(0, entry.indexOf(":")), key: entry.slice(entry.indexOf(":") + 1) })),
    )
    .refine((keys) => new Set(keys.map(({ key }) => key)).size === keys.length, "must not hold a key twice")
    .optional()
    .describe("`caller:key,…`. Each caller sees only its own runs. A caller may have several keys."),
  EXECUTOR_PROFILE: z
    .enum(["workflow", "tool"])
    .default("workflow")
    .describe("The profile of runs sent to `/api/function/execute`: `workflow` or `tool`."),
  INTERNAL_API_SECRET: z
    .string()
    .optional()
    .describe("Lets `/api/function/execute` take the HS256 tokens that Sim's executor signs with this."),
  DATA_DIR: z.string().default(".fnq").describe("Where `fnq dev` keeps its Redis data and key."),
  ENCRYPTION_KEY: list
    .refine(
      (keys) => keys.every((key) => /^[\da-f]{64}$/i.test(key)),
      "must be 64 hex digits, or a comma-separated list of such keys",
    )
    .optional()
    .describe(
      "Encrypts `env` and `apis` in Redis: 64 hex digits, or a list of which the first encrypts. `fnq dev` makes one.",
    ),

  EXECUTION_TIMEOUT_FREE: seconds.default(300).describe("The workflow profile's default timeout, in seconds."),
  EXECUTION_TIMEOUT_MAX: seconds.default(5400).describe("The cap on every timeout, in seconds."),
  QUEUE_TTL_MS: integer(1)
    .default(5 * MINUTE_MS)
    .describe("The longest wait in the queue, for a run that gives no `ttlMs`."),
  RESULT_TTL_MS: integer(1)
    .default(15 * MINUTE_MS)
    .describe("How long a finished run can be fetched."),
  WORKFLOW_TTL_MS: integer(1)
    .default(120 * MINUTE_MS)
    .describe("How long a workflow's deadline, cancellation and named outputs outlast it."),
  HISTORY_ENABLED: flag.default(true).describe("Keeps a summary of each finished run, and each tenant's usage."),
  HISTORY_TTL_MS: integer(1)
    .default(24 * 60 * MINUTE_MS)
    .describe("How long a finished run stays in the listing and the feed."),
  DRAIN_TIMEOUT_MS: integer(0, LONGEST_TIMER_MS)
    .optional()
    .describe(
      "How long a stopping process waits for its runs. By default `EXECUTION_TIMEOUT_MAX`, and 3 s in `fnq dev`.",
    ),

  WORKER_CONCURRENCY: integer(1, 100_000).default(512).describe("Runs in flight on one worker."),
  WORKER_MEMORY_MB: integer(512)
    .default(() => Math.floor(Math.min(process.constrainedMemory() || Infinity, totalmem()) / MiB))
    .describe(
      "The memory of a worker with its runners and local sandboxes. By default its container's limit, or the machine's memory.",
    ),

  ...isolateSettings,
  ...egressSettings,
  ...sandboxSettings,
  ...importsSettings,
  ...wandSettings,

  MAX_CODE_BYTES: textBytes.default(MiB).describe("The largest `code`."),
  MAX_REQUEST_BYTES: textBytes.default(32 * MiB).describe("The largest request body."),
  MAX_RESULT_BYTES: textBytes.default(16 * MiB).describe("The largest result as JSON, with the yielded values."),
  MAX_TOOL_BYTES: integer(1, 4 * MiB)
    .default(MiB)
    .describe("The largest input or answer of one tool call, as JSON."),
  MAX_STDOUT_CHARS: integer(1, 64 * MiB)
    .default(1_000_000)
    .describe("Where stdout is cut, with a line that says so."),
  MAX_REQUEST_ENTRIES: integer(100).default(10_000).describe("Entries in a request's `env`, `secrets` or `apis`."),
  MAX_JSON_DEPTH: integer(8, 2000).default(512).describe("How deeply inputs and results may nest."),
  MAX_QUEUED_RUNS: integer(1).default(1_000_000).describe("Unfinished runs, past which requests get 429."),
  MAX_QUEUED_RUNS_PER_TENANT: integer(1).default(100_000).describe("The same, for one tenant."),
  MAX_QUEUED_BYTES: integer(1)
    .default(2048 * MiB)
    .describe("The code, inputs and logs of unfinished runs, past which requests get 429."),
  MAX_QUEUED_BYTES_PER_TENANT: integer(1)
    .default(512 * MiB)
    .describe("The same, for one tenant."),
  MAX_KEPT_BYTES: integer(MiB)
    .optional()
    .describe(
      "Redis's memory for outcomes, workflows and idempotency keys. By default 35% of each server's `maxmemory`, or 1 GiB where it has none.",
    ),
  MAX_HISTORY_BYTES: integer(64 * 1024)
    .optional()
    .describe(
      "Redis's memory for summaries. By default 10% of each server's `maxmemory`, or 512 MiB where it has none.",
    ),
  MAX_BATCH_RESULT_BYTES: textBytes
    .default(256 * MiB)
    .describe("All the runs of a batch, as JSON. Items that finish past it fail."),
  MAX_BATCH_ITEMS: integer(1, 100_000).default(10_000).describe("The most items in a batch."),
});

export type Settings = z.output<typeof settingsSchema>;

/** Reads the settings from an environment. Throws a {@link StartError} that names each bad one. */
export function readSettings(environment: Record<string, string | undefined>): Settings {
  const given = Object.keys(settingsSchema.shape)
    .map((name) => [name, environment[name]?.trim()] as const)
    // Templates leave unused settings empty. An empty allowlist, though, must not come to mean "everything".
    .filter(([name, value]) => value !== "" || name === "EGRESS_ALLOWLIST");
  const parsed = settingsSchema.safeParse(Object.fromEntries(given));
  if (parsed.success) return parsed.data;
  // The values are left out, as some are secrets.
  throw new StartError(
    parsed.error.issues.map(({ path, message }) => `Bad setting ${String(path[0])}: ${message}.`).join(" "),
  );
}
