export const REFUSAL_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  upload_stalled: 408,
  idempotency_conflict: 409,
  expired: 410,
  too_large: 413,
  queue_full: 429,
  history_disabled: 501,
  wand_disabled: 501,
  wand_failed: 502,
  unavailable: 503,
} as const;

export type RefusalCode = keyof typeof REFUSAL_STATUS;

/** A request that was not accepted. The message names the field or the setting. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly code: RefusalCode;
  /** For a repeated `Idempotency-Key`, the id of the first request. */
  readonly id: string | undefined;

  constructor(code: RefusalCode, message: string, id?: string) {
    super(message);
    this.code = code;
    this.id = id;
  }
}
