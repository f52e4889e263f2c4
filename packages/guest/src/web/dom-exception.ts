import { setName } from "../isolate/host.ts";

const LEGACY_CODES: Record<string, number> = {
  InvalidCharacterError: 5,
  AbortError: 20,
  TimeoutError: 23,
  DataCloneError: 25,
};

export class DOMException extends Error {
  constructor(message = "", name = "Error") {
    super(message);
    setName(this, name);
  }

  get code(): number {
    return LEGACY_CODES[this.name] ?? 0;
  }
}
