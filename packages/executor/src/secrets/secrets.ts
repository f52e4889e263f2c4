// Masking runs on the worker's one thread, and a request may bring megabytes of secrets. So an index has a largest
// size, which bounds both its memory and the time to build it. Nearly every run needs only one, and is masked as its
// log arrives. A run with more secrets is masked at its end, by one index after another, with a pause after each.
import { setTimeout as sleep } from "node:timers/promises";
import type { Credentials } from "@fnq/engine";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { PIECE_LENGTH, PieceIndex, piecesOf } from "./piece-index.ts";
import { spellingsOf } from "./spellings.ts";

export const MASK = "***";
const INDEX_CHARACTERS = 256 * 1024;

/** The thread is one for the whole process, so all runs with many secrets take turns here. */
const inTurn = pLimit(1);

/** A tenant's runs mostly share one object of credentials. An index holds them in the clear, so it is not kept for long. */
const recentIndexes = new LRUCache<Credentials, PieceIndex>({
  maxSize: 4 * INDEX_CHARACTERS,
  sizeCalculation: ({ characters }) => characters + 1000,
  ttl: 2000,
  ttlAutopurge: true,
});

/** A text to mask. */
export interface Passage {
  text: string;
  /** Only what starts before this is shown. What follows is there to recognise a secret that the cut runs through. */
  cutAt?: number;
  /** How many characters at its start lie under a mask that has been shown already. */
  hidden?: number;
}

function* indexesOf(credentials: Credentials): Generator<{ index: PieceIndex; isLast: boolean }> {
  let pieces: string[] = [];
  let characters = 0;
  for (const spelling of spellingsOf(credentials)) {
    for (const piece of piecesOf(spelling)) {
      if (characters + piece.length > INDEX_CHARACTERS) {
        yield { index: new PieceIndex(pieces, characters), isLast: false };
        [pieces, characters] = [[], 0];
      }
      pieces.push(piece);
      characters += piece.length;
    }
  }
  if (pieces.length > 0) yield { index: new PieceIndex(pieces, characters), isLast: true };
}

/** Secrets that overlap become one mask. `hidden` is how far the last one goes past the cut. */
function hide(
  { text, cutAt = text.length, hidden = 0 }: Passage,
  found: Uint8Array,
): { masked: string; hidden: number } {
  let masked = "";
  let hiddenTo = hidden;
  for (let at = 0; at < Math.min(cutAt, text.length); at++) {
    if (found[at] === 0) continue;
    if (at >= hiddenTo) masked += text.slice(hiddenTo, at) + MASK;
    hiddenTo = Math.max(hiddenTo, at + found[at]!);
  }
  return { masked: masked + text.slice(hiddenTo, cutAt), hidden: Math.max(hiddenTo - cutAt, 0) };
}

/** Finds one run's secrets in text. It does nothing until there is text. */
export class Secrets {
  readonly #credentials: Credentials;
  #index: PieceIndex | "none" | "many" | undefined;

  constructor(credentials: Credentials) {
    this.#credentials = credentials;
  }

  /** With too many secrets to tell at once, it says yes. */
  mayBeIn(text: string): boolean {
    const { masked, rest } = this.maskSoFar({ text: `${text}\0` });
    return masked !== `${text}\0` || rest.text !== "";
  }

  /** Masks text that may go on. `rest` is what cannot be judged yet, to be given again with what follows. */
  maskSoFar(passage: Passage): { masked: string; rest: Passage } {
    const { text } = passage;
    const index = this.#onlyIndex();
    if (index === "none") return { masked: text, rest: { text: "" } };
    if (index === "many") return { masked: "", rest: passage };
    const found = new Uint8Array(text.length);
    const cutAt = index.find(text, found, true);
    const { masked, hidden } = hide({ ...passage, cutAt }, found);
    return { masked, rest: { text: text.slice(cutAt), hidden } };
  }

  async maskAll(passages: Passage[]): Promise<string[]> {
    const index = this.#onlyIndex();
    if (index === "none") return passages.map(({ text, cutAt }) => text.slice(0, cutAt));
    const searched = passages.map((passage) => {
      const text = passage.text.slice(0, (passage.cutAt ?? Infinity) + PIECE_LENGTH);
      return { ...passage, text, found: new Uint8Array(text.length) };
    });
    const search = (one: PieceIndex): void => searched.forEach(({ text, found }) => one.find(text, found, false));
    if (index === "many") await this.#withEachIndex(search);
    else search(index);
    return searched.map((passage) => hide(passage, passage.found).masked);
  }

  #onlyIndex(): PieceIndex | "none" | "many" {
    if (this.#index) return this.#index;
    const recent = recentIndexes.get(this.#credentials);
    if (recent) return (this.#index = recent.copy());
    const [first] = indexesOf(this.#credentials);
    if (first?.isLast) recentIndexes.set(this.#credentials, first.index);
    return (this.#index = first ? (first.isLast ? first.index : "many") : "none");
  }

  /** Each pause is as long as the work before it, which leaves at least half of the thread to everything else. */
  async #withEachIndex(search: (index: PieceIndex) => void): Promise<void> {
    const indexes = indexesOf(this.#credentials);
    const step = async (): Promise<boolean> => {
      const startedAt = performance.now();
      const { done, value } = indexes.next();
      if (!done) search(value.index);
      await sleep(performance.now() - startedAt);
      return !done;
    };
    while (await inTurn(step));
  }
}
