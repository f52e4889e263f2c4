// A literal such as "<note.text> {}" is a template when `.format` or `%` is applied to it. Its references are filled in
// first, so a brace or a percent sign in their data would be read as a field. This finds such literals, and the
// characters that must be doubled in the data.
import type { Span } from "../compilation.ts";
import { matchAt } from "../match-at.ts";
import type { Named } from "../mistakes/never-called.ts";

/** What may stand between a template and its use: the end of `textwrap.dedent(…)`, or a `.strip()`. */
const PASSED_ON = String.raw`(?:\s|\\|\)|\.[lr]?strip\(\)){0,200}`;
const FORMATTED = new RegExp(String.raw`${PASSED_ON}(?:(%)(?!=)|\.format(?:_map)?\s*\()`, "y");
const ASSIGNED_TO =
  /(?<=(?:^|[\r\n])[ \t]*(\p{ID_Continue}+)[ \t]*(?::[ \t]*str[ \t]*)?=[ \t]*(?:[\w.]*dedent)?\(?\s*)/uy;
const ASSIGNMENT = /[ \t]*(?::[ \t]*str[ \t]*)?=(?!=)/y;

type Special = "{}" | "%";

export class Templates {
  readonly #code: string;
  readonly #words: Named[];
  #variables: Map<string, Special | undefined> | undefined;

  constructor(code: string, words: Named[]) {
    this.#code = code;
    this.#words = words;
  }

  /** The characters that will be special in the value of these joined literals. */
  specialIn({ start, end }: Span): Special | undefined {
    const direct = this.#formattedAfter(end);
    if (direct) return direct;
    const variable = matchAt(ASSIGNED_TO, this.#code, start)?.[1];
    return variable === undefined ? undefined : (this.#variables ??= this.#templateVariables()).get(variable);
  }

  #formattedAfter(offset: number): Special | undefined {
    const match = matchAt(FORMATTED, this.#code, offset);
    return match ? (match[1] ? "%" : "{}") : undefined;
  }

  /** A variable counts if it is read only to be formatted. Any other use would see the doubled characters. */
  #templateVariables(): Map<string, Special | undefined> {
    const variables = new Map<string, Special | undefined>();
    for (const { name, end } of this.#words) {
      if (matchAt(ASSIGNMENT, this.#code, end)) continue;
      const special = this.#formattedAfter(end);
      variables.set(name, !variables.has(name) || variables.get(name) === special ? special : undefined);
    }
    return variables;
  }
}
