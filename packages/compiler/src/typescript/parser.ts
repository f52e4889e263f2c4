// Parses TypeScript with references: acorn, then its TypeScript plugin, then the plugin for references.
import type { Profile } from "@fnq/protocol";
import { tsPlugin } from "@sveltejs/acorn-typescript";
import { type Node, Parser, tokTypes } from "acorn";
import type { Acorn, AcornClass } from "../javascript/acorn.ts";
import { withReferences } from "../javascript/reference-plugin.ts";
import type { Candidate } from "../references/grammar.ts";
import type { References } from "../references/references.ts";
import type { TsNode } from "./tree.ts";

/** How many times over the parser may read the code, and what it is charged for a token besides its characters. */
const MAX_READINGS = 16;
const TOKEN_COST = 4;

/** After `>`, these start an operand and cannot follow a value that came from JSON. */
const OPERAND =
  /\s*\(|[ \t]*(?:["'`{~]|\.?\d|<(?:any|unknown)>|(?!(?:as|satisfies|in|instanceof)(?![\p{ID_Continue}$]))[\p{ID_Start}$_])/uy;
const BUILT_IN_TYPE = /^(?:any|unknown|const|string|number|boolean|bigint|object|never)$/;

const BEFORE_NAME = new Set<unknown>(["async", "function", "*", "class"]);
const CONTEXTUAL_WORD =
  /^(?:type|declare|namespace|module|global|interface|enum|abstract|asserts?|keyof|readonly|unique)$/;

/** With no stack and no line number. */
const cheapSyntaxError = (pos: number, message: string): SyntaxError =>
  Object.assign(Object.create(SyntaxError.prototype) as SyntaxError, { message, pos });

/**
 * TypeScript is parsed by trying one reading and going back if it fails. Nested attempts take exponential time,
 * and acorn's errors each search the code for their line. This bounds the first, and makes the second cheap.
 */
class BoundedParser extends (Parser as unknown as AcornClass) {
  #read = 0;

  override nextToken(): void {
    const from = this.pos;
    super.nextToken();
    this.#read += this.pos - from + TOKEN_COST;
    if (this.#read > MAX_READINGS * (this.input.length + 1000)) throw new RangeError("Too many attempts to parse.");
  }

  override raise(pos: number, message: string): never {
    throw cheapSyntaxError(pos, message);
  }

  override raiseRecoverable(pos: number, message: string): never {
    throw cheapSyntaxError(pos, message);
  }
}

/** What is used here of the plugin's internals. */
interface Plugin extends Acorn {
  /** Makes a change that is undone when an attempt fails. */
  parseEffects: { pop(list: unknown[]): void };
  tsParseConstModifier: (node: Node) => void;
  tsTryParseTypeParameters(parseModifiers?: (node: Node) => void): Node | undefined;
}

/** The plugin, with the gaps closed that showed against real code. */
class PluginParser extends (tsPlugin()(BoundedParser as unknown as typeof Parser) as unknown as AcornClass<Plugin>) {
  /** The plugin gives words such as `type` a token of their own, which acorn does not take for a name everywhere. */
  override readWord(): void {
    const expectsName = BEFORE_NAME.has(this.value) && this.type !== tokTypes.string;
    const isOnSameLine = expectsName && !/[\r\n]/.test(this.input.slice(this.lastTokEnd, this.pos));
    super.readWord();
    if (isOnSameLine && CONTEXTUAL_WORD.test(String(this.value))) this.type = tokTypes.name;
  }

  /** The plugin forgets `<const T>` in an interface's methods. */
  override tsTryParseTypeParameters(parseModifiers = this.tsParseConstModifier): Node | undefined {
    return super.tsTryParseTypeParameters(parseModifiers);
  }

  override parseMaybeUnary(...args: unknown[]): Node {
    const node = super.parseMaybeUnary(...args);
    // The plugin gives this for a `<T>` that nothing follows.
    if (node.type === "TSTypeParameterDeclaration") this.raise(node.start, "Unexpected token");
    return node;
  }
}

class TypeScriptParser extends withReferences(PluginParser) {
  declare parseEffects: Plugin["parseEffects"];

  /**
   * Where an expression starts, `<name>` is a reference, the type parameters of an arrow function, or an old-style
   * type assertion. What follows decides. If that could be read both ways, as in `<name>[0]`, it is a reference, so
   * a misspelt block is an error and never an assertion about `[0]`.
   */
  override startsOperand(found: Candidate): boolean {
    if (found.syntax === "braces") return true;
    if (this.isKnown(found)) return found.inner.includes(".") || !this.follows(found, OPERAND);
    return !BUILT_IN_TYPE.test(found.inner) && !this.follows(found, OPERAND);
  }

  override parseMaybeAssign(...args: unknown[]): Node {
    this.reread((found) => this.startsOperand(found));
    return super.parseMaybeAssign(...args);
  }

  override parseMaybeUnary(...args: unknown[]): Node {
    this.reread((found) => this.startsOperand(found));
    return super.parseMaybeUnary(...args);
  }

  override closeBrace(): void {
    this.parseEffects.pop(this.context);
  }
}

export interface ParsedTypeScript {
  tree: TsNode;
  impliedSemicolons: Set<number>;
}

/** Throws as acorn does. */
export function parseTypeScript(code: string, profile: Profile, references: References): ParsedTypeScript {
  const parser = new TypeScriptParser(code, profile, references, { locations: true });
  return { tree: parser.parse() as unknown as TsNode, impliedSemicolons: parser.impliedSemicolons };
}

export function parsesAsTypeScript(code: string, profile: Profile, references: References): boolean {
  try {
    parseTypeScript(code, profile, references);
    return true;
  } catch {
    return false;
  }
}
