import type { RunError } from "@fnq/protocol";

/** Why a run's packages could not be made ready, in the words that the run gets. */
export class BundleFailure extends Error {
  readonly code: "package_install_failed" | "import_not_allowed";

  constructor(code: BundleFailure["code"], message: string) {
    super(message);
    this.code = code;
  }

  static runError(error: unknown): RunError {
    const code = error instanceof BundleFailure ? error.code : "package_install_failed";
    return { code, message: (error as Error).message };
  }
}
