import type { EngineName, RunError } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";

export type SandboxSettings = Settings;
export type ProviderName = Exclude<EngineName, "isolate">;

/** TypeScript has become JavaScript by the time it gets here. */
export type SandboxLanguage = "javascript" | "python";

export type E2bErrorKind = "rate_limit" | "authentication" | "sandbox_gone" | "unreachable" | "other";

export interface SandboxObserver {
  /** How many sessions are open, whenever that changes. */
  sessionsChanged?(provider: ProviderName, open: number): void;
  /** A run has its place. The start is `cold` if it had to wait for its session to open. */
  sandboxRunPlaced?(provider: ProviderName, start: "warm" | "cold"): void;
  /** A session did not start, or ended unasked. */
  sessionFailed?(provider: ProviderName, reason: string): void;
  e2bError?(kind: E2bErrorKind, message: string): void;
  /** The local sandbox was asked for, and cannot work here. */
  sandboxOff?(reason: string): void;
}

/** What a session is for, besides its tenant. */
export interface PackageSet {
  language: SandboxLanguage;
  /** Sorted, and without repeats. */
  specs: string[];
}

/** A failure outside the author's code, in the words that its runs get. */
export class SandboxFailure extends Error {
  readonly code: "sandbox_disabled" | "sandbox_unavailable" | "package_install_failed";
  /** The cause alone, for another message to quote. */
  readonly why: string;

  constructor(code: SandboxFailure["code"], message: string, why = message) {
    super(message);
    this.code = code;
    this.why = why;
  }

  static from(error: unknown): SandboxFailure {
    return error instanceof SandboxFailure
      ? error
      : unavailable(error instanceof Error ? error.message : String(error));
  }

  get runError(): RunError {
    return { code: this.code, message: this.message };
  }
}

export function unavailable(why: string): SandboxFailure {
  return new SandboxFailure("sandbox_unavailable", `The sandbox is unavailable: ${why}`, why);
}
