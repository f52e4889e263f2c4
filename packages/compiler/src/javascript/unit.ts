import type { Binding } from "@fnq/engine";
import type { Identifier, Node } from "acorn";
import { analyze, type ScopeManager } from "eslint-scope";
import type { Problem } from "../compilation.ts";
import { Rewrite } from "../rewrite.ts";
import type { Syntax } from "./parser.ts";

/** One piece of parsed code, and what the passes over it have decided so far. */
export class Unit {
  readonly code: string;
  readonly syntax: Syntax;
  readonly rewrite: Rewrite;
  readonly problems: Problem[] = [];
  #scopes: ScopeManager | undefined;

  constructor(code: string, syntax: Syntax) {
    this.code = code;
    this.syntax = syntax;
    this.rewrite = new Rewrite(code);
  }

  text({ start, end }: Pick<Node, "start" | "end">): string {
    return this.code.slice(start, end);
  }

  report(code: Problem["code"], { start }: Pick<Node, "start">, message: string): void {
    this.problems.push({ code, message, offset: start });
  }

  /** An expression that reads a binding. It starts with a name, so it never joins the line before it. */
  slot(binding: Binding, label: string): string {
    return ` ${this.rewrite.runtime}.refs[${this.rewrite.bind(binding, label)}]`;
  }

  /** Each use of a name that the author did not declare. */
  freeNames(): Identifier[] {
    const uses = this.#analyze().globalScope?.through.map(({ identifier }) => identifier as unknown as Identifier);
    // A name with a default in a pattern is written twice.
    return [...new Set(uses)];
  }

  /** Whether the code reads or writes a variable of this name, in any scope. */
  usesName(name: string): boolean {
    return this.#analyze().scopes.some(({ references }) =>
      references.some(({ identifier }) => identifier.name === name),
    );
  }

  /** The {@link freeNames}, except where the code only asks for a `typeof`. */
  globals(): Identifier[] {
    const probed = new Set<Node>(
      this.syntax.all("UnaryExpression").flatMap(({ operator, argument }) => (operator === "typeof" ? [argument] : [])),
    );
    return this.freeNames().filter((use) => !probed.has(use));
  }

  #analyze(): ScopeManager {
    return (this.#scopes ??= analyze(this.syntax.tree as Parameters<typeof analyze>[0], {
      ecmaVersion: 2026,
      sourceType: "module",
      ignoreEval: true,
      fallback: "iteration",
    }));
  }
}
