import { PIECE_LENGTH } from "./piece-index.ts";
import { MASK, type Passage, type Secrets } from "./secrets.ts";

/** A run's stdout: masked as it arrives, and cut at its limit. */
export class Transcript {
  readonly #secrets: Secrets;
  readonly #limit: number;
  #text = "";
  /** Not shown yet, as it may hold the start of a secret. */
  #held: Passage = { text: "" };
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
    const { masked, rest } = this.#secrets.maskSoFar({ ...this.#held, text: this.#held.text + text.slice(0, room) });
    this.#held = rest;
    let added = masked;
    if (this.#isCut && rest.text.length < PIECE_LENGTH) {
      // What follows will never come, so what could be the start of a secret is taken for one.
      added = masked.toWellFormed() + (rest.text && !rest.hidden ? MASK : "") + this.#notice;
      this.#held = { text: "" };
    }
    this.#text += added;
    return added;
  }

  /** The whole of stdout, once nothing more will come. */
  finish(): string | Promise<string> {
    const { text } = this.#held;
    if (!text) return this.#text;
    const cutAt = this.#isCut ? text.length - PIECE_LENGTH : undefined;
    return this.#secrets
      .maskAll([{ ...this.#held, cutAt }])
      .then(([masked = ""]) => this.#text + (this.#isCut ? masked.toWellFormed() + this.#notice : masked));
  }

  get #isCut(): boolean {
    return this.#received > this.#limit;
  }

  get #notice(): string {
    return `\n[stdout truncated after ${this.#limit} characters (MAX_STDOUT_CHARS)]\n`;
  }
}
