import type { ErrorCode, RefusalCode, Run } from "@fnq/protocol/answers";

/** The base of the client's errors. An aborted call rejects with its signal's reason instead. */
export class FnqError extends Error {}

/** fnq answered, and did not accept the request. */
export class RefusedError extends FnqError {
  override readonly name = "RefusedError";
  readonly status: number;
  readonly code: RefusalCode;
  /** For `idempotency_conflict` and `expired`: the run or batch that the key's first request made. */
  readonly id: string | undefined;

  constructor(status: number, code: RefusalCode, message: string, id?: string) {
    super(message);
    this.status = status;
    this.code = code;
    this.id = id;
  }
}

/** No answer came from fnq. The request may or may not have reached it. */
export class ConnectionError extends FnqError {
  override readonly name = "ConnectionError";
  /** Present when something other than fnq answered, such as a proxy. */
  readonly status: number | undefined;

  constructor(message: string, { status, cause }: { status?: number; cause?: unknown }) {
    super(message, { cause });
    this.status = status;
  }
}

/** A run failed or was cancelled, when only its result was asked for. */
export class RunFailedError extends FnqError {
  override readonly name = "RunFailedError";
  readonly code: ErrorCode;
  readonly run: Run;

  constructor(run: Run, { code, message }: { code: ErrorCode; message: string }) {
    super(message);
    this.code = code;
    this.run = run;
  }
}
