import type { Charge } from "./memory-ledger.ts";
import type { PackageSet, ProviderName } from "./options.ts";
import type { Session } from "./session/session.ts";

/** An open session, with what its provider knows of it. */
export interface Sandbox {
  readonly session: Session;
  /** When it can take no more work, on the clock of `Date.now`. */
  readonly expiresAt: number;
  /** Asks after a session that may have died unnoticed, and ends it if so. Absent when there is no doubt. */
  confirm?(): Promise<void> | undefined;
  /** Never rejects. */
  close(): Promise<void>;
}

export interface Opening {
  tenant: string;
  /** The most that any of its runs may take. */
  memoryMb: number;
  /** Aborts when the session is no longer wanted. */
  signal: AbortSignal;
  /** Closes an idle session, if there is one. */
  makeRoom(): void;
  /** Gets the bytes that the session takes besides its runs, whenever that changes. */
  measured(bytes: number): void;
  chargeInstall(): Charge;
}

export interface Provider {
  readonly name: ProviderName;
  /** The memory of a session that has a machine of its own. Absent where sessions take the worker's. */
  readonly machineBytes?: number;
  /** Why no session could hold a run of this length, if none could. */
  whyTooLong?(timeoutMs: number): string | undefined;
  /** Installs the packages and starts a session, within the settings' time limits. */
  open(packages: PackageSet, opening: Opening): Promise<Sandbox>;
  /** Called after every session has been closed. */
  close(): Promise<void>;
}
