import { LONGEST_TIMER_MS } from "@fnq/protocol";
import { z } from "zod";
import { flag, integer, list, MINUTE_MS } from "./setting-types.ts";

const webUrl = z.url({ protocol: /^https?$/, error: "must be an http:// or https:// URL" });
const milliseconds = integer(1, LONGEST_TIMER_MS);

const PRELOADED =
  "numpy,pandas,scipy,scikit-learn=sklearn,matplotlib,pillow=PIL.Image,openpyxl,lxml=lxml.etree,beautifulsoup4=bs4," +
  "requests,httpx,pydantic,pyyaml=yaml,python-dateutil=dateutil.parser,pytz";

/** The settings of the sandboxes, which run Python and imports. */
export const sandboxSettings = {
  E2B_ENABLED: flag.default(false).describe("Runs Python and imports in E2B."),
  E2B_API_KEY: z.string().optional().describe("Needed by workers when `E2B_ENABLED` is set."),
  E2B_TEMPLATE: z.string().default("base").describe("The template of each session. It needs Python 3.10 and Node 20."),
  E2B_DOMAIN: z.string().optional().describe("The domain of an E2B that you host yourself."),
  E2B_API_URL: webUrl.optional().describe("Overrides the address of E2B's API."),
  E2B_SANDBOX_URL: webUrl.optional().describe("Overrides the address at which E2B's sandboxes are reached."),
  E2B_MAX_LIFETIME: integer(60, 7 * 86_400)
    .default(3600)
    .describe("The longest that your E2B plan lets a sandbox live, in seconds."),
  E2B_CREATES_PER_SECOND: integer(1, 1000).default(1).describe("How many E2B sandboxes a worker creates in a second."),

  LOCAL_SANDBOX_ENABLED: flag
    .optional()
    .describe(
      "Runs Python and imports under bubblewrap. Off, except in `fnq dev` and `fnq run`. E2B wins when both are on.",
    ),
  LOCAL_SANDBOX_PYTHON: z
    .string()
    .optional()
    .describe("The local sandbox's Python, 3.10 or later. By default a `python3` on `PATH`."),

  SANDBOX_MEMORY_MB: integer(64, 1024 * 1024)
    .default(1024)
    .describe(
      "The memory of one run in a sandbox, with its child processes, and the most that `limits.memoryMb` can ask for there.",
    ),
  SANDBOX_DISK_MB: integer(1, 1024 * 1024)
    .default(256)
    .describe("The scratch folders of one run in a sandbox. They are held in memory."),
  SANDBOX_PROCESSES: integer(32, 32_768).default(128).describe("The processes and threads of one run in a sandbox."),
  SANDBOX_MAX_SESSIONS: integer(1, 10_000)
    .default(16)
    .describe("The sessions that a worker keeps open. One tenant's runs keep at most half of them busy."),
  SANDBOX_SESSION_RUNS: integer(1, 64)
    .default(16)
    .describe("Runs at once in one session. In E2B, fewer if the template's memory would not hold them."),
  SANDBOX_IDLE_MS: milliseconds.default(5 * MINUTE_MS).describe("How long a session with no runs stays open."),
  SANDBOX_START_TIMEOUT_MS: milliseconds.default(MINUTE_MS).describe("The longest that a session may take to start."),

  SANDBOX_INSTALL_TIMEOUT_MS: milliseconds
    .default(5 * MINUTE_MS)
    .describe("The longest that installing `packages` may take."),
  SANDBOX_PACKAGES_MB: integer(1, 64 * 1024)
    .default(1024)
    .describe("The largest set of `packages`, installed."),
  SANDBOX_CACHE_MB: integer(1).default(4096).describe("The disk that the local sandbox's installed sets may keep."),
  SANDBOX_CACHE_DIR: z
    .string()
    .optional()
    .describe("Where the local sandbox keeps installed sets. By default a folder in the temporary directory."),
  SANDBOX_PRELOAD: list
    .refine(
      (entries) => entries.every((entry) => /^[\w.-]+(?:=[\w.]+)?$/.test(entry)),
      "must be a comma-separated list of package or package=module",
    )
    .prefault(PRELOADED)
    .describe("The pip packages that are trusted to be imported before the fork, as `package` or `package=module`."),
  SANDBOX_PIP_INDEX_URL: list
    .pipe(z.array(webUrl))
    .optional()
    .describe("pip's indexes, with any credentials in the URLs. By default those that pip is set to on the worker."),
  SANDBOX_NPM_REGISTRY: webUrl
    .optional()
    .describe("npm's registry, with any credentials in the URL. By default the one that npm is set to on the worker."),
  SANDBOX_NPM_TOKEN: z
    .string()
    .regex(/^[!-~]+$/, "must be one word of ASCII")
    .optional()
    .describe("A bearer token for npm's registry."),
  SANDBOX_REGISTRY_HOSTS: z
    .string()
    .default("")
    .describe("What else an install may reach, such as a registry's download host. Written like `EGRESS_ALLOWLIST`."),
};
