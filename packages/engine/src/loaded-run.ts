import type { JsonText } from "@fnq/json";
import type { Language, Limits, Profile } from "@fnq/protocol";

/** What to run. It holds the names of the inputs, so that no hop needs to parse the inputs themselves. */
export interface RunSpec {
  code: string;
  language: Language;
  profile: Profile;
  timeoutMs: number;
  packages: string[];
  engine?: "isolate" | "sandbox";
  /** The names of the functions that the caller will answer. */
  tools?: string[];
  limits?: Limits;
  /** Of two names for one block, the later wins. */
  blockNames: string[];
  /** The workflow's named runs that did not succeed, each with a sentence that says why. Not in `blockNames`. */
  failedBlocks?: Record<string, string>;
  /** Empty unless references can see params. */
  paramNames: string[];
  /** Present for a request in the form that Sim and Zelaxy send. Both reference syntaxes then work. */
  sim?: SimOptions;
}

export interface SimOptions {
  /** The code before the caller substituted anything into it. Errors quote its lines. */
  sourceCode?: string;
  /** The blocks that the caller named and gave no output for. */
  blocksWithoutOutput?: string[];
}

export interface ApiDefinition {
  url: string;
  method?: string;
  headers?: Record<string, string>;
}

/** The part of a request that is encrypted wherever it is stored. */
export interface Credentials {
  env: Record<string, string>;
  /** The names in `env` to mask. Absent means all. */
  secrets?: string[];
  apis?: Record<string, ApiDefinition>;
}

/** Everything that executing one run needs. */
export interface LoadedRun {
  /** Warm state never passes between two values of this. */
  tenant: string;
  spec: RunSpec;
  /**
   * Layers of JSON text, each `{params?, blocks?, context?, globals?}` in the caller's own spelling. Later layers
   * are laid over earlier ones by top-level key. Only the guest parses them.
   */
  inputs: JsonText[];
  /** Makes it a slice: one run for each of these, with it as a last layer of inputs. */
  items?: string[];
  credentials: Credentials;
  /** When its TTL ends, as `Date.now()` counts. Absent for a run that has no queue to go back to. */
  startBy?: number;
}
