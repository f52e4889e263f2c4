// Helps an author who has typed a name that does not exist.
import { distance } from "fastest-levenshtein";

const LISTED_NAMES = 20;
const MAX_NAME_CHARS = 100;
/** Every unknown name is compared with every known one, and a request can have thousands of each. */
const MAX_COMPARISONS = 5000;

/** A sentence that lists the names of one kind, such as "blocks". */
export function listNames(kind: string, names: string[]): string {
  if (names.length === 0) return `This run has no ${kind}.`;
  const listed = names.slice(0, LISTED_NAMES).map((name) => name.slice(0, MAX_NAME_CHARS));
  const more = names.length > LISTED_NAMES ? `, and ${names.length - LISTED_NAMES} more` : "";
  return `Known ${kind}: ${listed.join(", ")}${more}.`;
}

const lettersOf = (name: string): string => name.toLowerCase().replaceAll(/[\s._-]/g, "");
const sorted = (text: string): string => text.split("").sort().join("");

/** One slip of the hand apart, or two for a long name. Swapping two letters is one slip, though it is two edits. */
function areClose(a: string, b: string): boolean {
  const shorter = Math.min(a.length, b.length);
  if (shorter < 3) return a === b;
  const edits = distance(a, b);
  return edits <= (shorter >= 8 ? 2 : 1) || (edits === 2 && sorted(a) === sorted(b));
}

/** Finds the name that was probably meant, within a budget for one compilation. */
export class SpellingGuesses {
  #comparisons = 0;

  closeTo(typed: string, known: string[]): string | undefined {
    if (typed.length > MAX_NAME_CHARS) return undefined;
    const letters = lettersOf(typed);
    for (const name of known) {
      if (this.#comparisons++ > MAX_COMPARISONS) break;
      if (name.length <= MAX_NAME_CHARS && areClose(letters, lettersOf(name))) return name;
    }
    return undefined;
  }
}
