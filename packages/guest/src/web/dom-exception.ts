import { setName, thrownAt } from "../run/host-errors.ts";

/** The old numeric codes, in order from 1: each one's constant, and the name of the error that has it. */
const CODES = `INDEX_SIZE_ERR:IndexSizeError DOMSTRING_SIZE_ERR HIERARCHY_REQUEST_ERR:HierarchyRequestError
  WRONG_DOCUMENT_ERR:WrongDocumentError INVALID_CHARACTER_ERR:InvalidCharacterError NO_DATA_ALLOWED_ERR
  NO_MODIFICATION_ALLOWED_ERR:NoModificationAllowedError NOT_FOUND_ERR:NotFoundError NOT_SUPPORTED_ERR:NotSupportedError
  INUSE_ATTRIBUTE_ERR:InUseAttributeError INVALID_STATE_ERR:InvalidStateError SYNTAX_ERR:SyntaxError
  INVALID_MODIFICATION_ERR:InvalidModificationError NAMESPACE_ERR:NamespaceError INVALID_ACCESS_ERR:InvalidAccessError
  VALIDATION_ERR TYPE_MISMATCH_ERR:TypeMismatchError SECURITY_ERR:SecurityError NETWORK_ERR:NetworkError
  ABORT_ERR:AbortError URL_MISMATCH_ERR:URLMismatchError QUOTA_EXCEEDED_ERR:QuotaExceededError TIMEOUT_ERR:TimeoutError
  INVALID_NODE_TYPE_ERR:InvalidNodeTypeError DATA_CLONE_ERR:DataCloneError`
  .split(/\s+/)
  .map((entry) => entry.split(":") as [constant: string, name?: string]);

export class DOMException extends Error {
  readonly #code: number;

  static {
    for (const [index, [constant]] of CODES.entries()) {
      const descriptor = { value: index + 1, enumerable: true };
      for (const owner of [this, this.prototype]) Object.defineProperty(owner, constant, descriptor);
    }
    Object.defineProperty(this.prototype, "code", { enumerable: true });
    Object.defineProperty(this.prototype, Symbol.toStringTag, { value: "DOMException", configurable: true });
  }

  constructor(message: unknown = "", nameOrOptions: string | { name?: string; cause?: unknown } = "Error") {
    const options = typeof nameOrOptions === "object" && nameOrOptions ? nameOrOptions : { name: `${nameOrOptions}` };
    super(`${message as string}`, options);
    setName(this, `${options.name ?? "Error"}`);
    this.#code = CODES.findIndex(([, name]) => name === this.name) + 1;
  }

  get code(): number {
    return this.#code;
  }
}

/**
 * An error crosses from the host as a name and a message. A web API throws only these three kinds as they are,
 * so with any other name it was a DOMException.
 */
export function restoreDomException(error: Error): Error {
  if (["Error", "TypeError", "RangeError"].includes(error.name)) return error;
  return thrownAt(error, new DOMException(error.message, error.name));
}
