import { MASK, type Secrets } from "./secrets.ts";

/** A run's stdout: masked as it arrives, and cut at its limit. */
export class Transcript {
  readonly #secrets: Secrets;
  readonly #limit: number;
  #text = "";
  /** Not shown yet, as it may be the start of a secret. */
  #held = "";
  #received = 0;

  constructor(secrets: Secrets, limit: number) {
    this.#secrets = secrets;
    this.#limit = limit;
  }

  get length(): number {
    return this.#text.length;
  }

  /** Returns what this adds to stdout. */
  append(text: string): string {
    const room = this.#limit - this.#received;
    if (room < 0 || !text) return "";
    this.#received += text.length;
    const { masked, rest } = this.#secrets.maskSoFar(this.#held + text.slice(0, room));
    const isCut = text.length > room;
    this.#held = isCut ? "" : rest;
    const notice = `\n[stdout truncated after ${this.#limit} characters (MAX_STDOUT_CHARS)]\n`;
    const added = isCut ? masked.toWellFormed() + (rest && MASK) + notice : masked;
    this.#text += added;
    return added;
  }

  /** The whole of stdout, once nothing more will come. */
  finish(): string {
    return this.#text + this.#secrets.mask(this.#held);
  }
}
