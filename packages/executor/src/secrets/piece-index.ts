import { MIN_LENGTH } from "./spellings.ts";

/** Secrets are sought in pieces of at most this length. A secret that a log cuts short is then mostly found too. */
export const PIECE_LENGTH = 64;

/** In steps of one character. Only secrets and text that were made to defeat the filter come near this. */
const EFFORT = { atFirst: 2_000_000, perCharacter: 10, ofComparing: 32 };
/** Sets the hash of a whole piece apart from that of the same text as the start of a longer one. */
const WHOLE = 0x10000;

const extend = (hash: number, unit: number): number => Math.imul((hash ^ (hash >>> 15)) + unit + 1, 0x9e3779b1);

/** Each overlaps the next, so that together they become one mask. */
export function* piecesOf(text: string): Generator<string> {
  if (text.length < MIN_LENGTH) return;
  for (let at = 0; at + PIECE_LENGTH < text.length; at += PIECE_LENGTH - 1) yield text.slice(at, at + PIECE_LENGTH);
  yield text.slice(-PIECE_LENGTH);
}

/**
 * Finds many short strings in a text, in time that does not grow with their number.
 *
 * A trie would do that, but building one for each run costs more than most runs. In its place, a table of bits holds
 * the hash of every start of every piece. From each position, the text is followed for as long as its hash is in the
 * table, which is seldom more than a character. Only what passes that filter is compared with the pieces themselves.
 */
export class PieceIndex {
  readonly characters: number;
  readonly #pieces: string[];
  readonly #bits: Uint8Array;
  readonly #shift: number;
  #isSorted = false;
  #effort = EFFORT.atFirst;

  /** `bits` are those of an index of the same pieces. */
  constructor(pieces: string[], characters: number, bits?: Uint8Array) {
    this.#pieces = pieces;
    this.characters = characters;
    const hashBits = Math.max(Math.ceil(Math.log2(characters * 8)), 13);
    this.#shift = 32 - hashBits;
    // A small table comes from Node's pool, which saves most runs an allocation outside the heap.
    this.#bits = bits ?? Buffer.allocUnsafe(2 ** (hashBits - 3)).fill(0);
    for (const piece of bits ? [] : pieces) {
      let hash = 0;
      for (let at = 0; at < piece.length; at++) this.#set((hash = extend(hash, piece.charCodeAt(at))));
      this.#set(extend(hash, WHOLE));
    }
  }

  /** For another run with the same secrets. Each run has its own allowance of effort. */
  copy(): PieceIndex {
    return new PieceIndex(this.#pieces, this.characters, this.#bits);
  }

  /**
   * Raises `found[at]` to the length of the longest piece that starts at `at`. With `mayGoOn`, it stops where the
   * rest of the text could be the start of a piece. Returns where it stopped.
   */
  find(text: string, found: Uint8Array, mayGoOn: boolean): number {
    this.#effort += EFFORT.perCharacter * text.length;
    for (let start = 0; start < text.length; start++) {
      let hash = 0;
      let end = start;
      let longest = 0;
      const last = Math.min(start + PIECE_LENGTH, text.length);
      while (end < last && this.#has((hash = extend(hash, text.charCodeAt(end))))) {
        if (++end - start < MIN_LENGTH || !this.#has(extend(hash, WHOLE))) continue;
        const candidate = text.slice(start, end);
        if (this.#firstFrom(candidate) === candidate) longest = end - start;
      }
      if ((this.#effort -= end - start) < 0) {
        // When searching costs too much, the rest is hidden rather than shown unsearched.
        this.#effort = -Infinity;
        found.fill(PIECE_LENGTH, start);
        break;
      }
      if (mayGoOn && end === text.length && this.#startsAnother(text.slice(start))) return start;
      if (longest > found[start]!) found[start] = longest;
    }
    return text.length;
  }

  #startsAnother(text: string): boolean {
    return this.#firstFrom(`${text}\0`)?.startsWith(text) ?? false;
  }

  /** The first piece in sorted order that is not before `text`. */
  #firstFrom(text: string): string | undefined {
    if (!this.#isSorted) this.#pieces.sort();
    this.#isSorted = true;
    this.#effort -= EFFORT.ofComparing;
    let [low, high] = [0, this.#pieces.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#pieces[middle]! < text) low = middle + 1;
      else high = middle;
    }
    return this.#pieces[low];
  }

  #set(hash: number): void {
    const bit = hash >>> this.#shift;
    this.#bits[bit >>> 3]! |= 1 << (bit & 7);
  }

  #has(hash: number): boolean {
    const bit = hash >>> this.#shift;
    return (this.#bits[bit >>> 3]! & (1 << (bit & 7))) !== 0;
  }
}
