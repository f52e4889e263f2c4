// The parts of acorn's parser that its plugins use, which its type declarations leave out.
import type { Node, Options, Program, TokenType } from "acorn";

export interface Acorn {
  input: string;
  pos: number;
  start: number;
  lastTokEnd: number;
  type: TokenType;
  value: unknown;
  context: unknown[];
  readonly inGenerator: boolean;
  scopeStack: { flags: number; lexical: Iterable<string> }[];
  parse(): Program;
  raise(offset: number, message: string): never;
  raiseRecoverable(offset: number, message: string): never;
  enterScope(flags: number): void;
  next(ignoreEscapes?: boolean): void;
  nextToken(): void;
  finishToken(type: TokenType, value?: unknown): void;
  finishOp(type: TokenType, size: number): void;
  readWord(): void;
  readToken_lt_gt(code: number): void;
  validateRegExpPattern(state: { source: string }): void;
  startNode(): Node;
  finishNode(node: Node, type: string): Node;
  toAssignable(node: Node | null, ...args: unknown[]): Node | null;
  parseStatement(...args: unknown[]): Node;
  parseMaybeAssign(...args: unknown[]): Node;
  parseMaybeUnary(...args: unknown[]): Node;
  parseExprAtom(...args: unknown[]): Node;
  parseFunctionBody(node: Node, isArrow: boolean, ...args: unknown[]): Node | void;
}

export type AcornClass<Instance = Acorn> = new (options: Options, input: string) => Instance;

export const SCOPE_FUNCTION = 2;
export const SCOPE_ASYNC = 4;
