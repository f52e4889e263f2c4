// Steps over JSON in UTF-8, checking it and building nothing. Each fault is a SyntaxError.

const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
export const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
/** Stands for the bytes past the end. JSON allows it nowhere. */
const END = 0;
/** Deeper than any limit that can be set, and than fnq wraps around it. */
export const DEEPEST = 2100;

/** A table that holds 1 for each of these characters. */
const oneOf = (characters: string): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, code) => Number(characters.includes(String.fromCharCode(code))));
const [IS_SPACE, IS_ESCAPE, IS_HEX] = [oneOf(" \t\r\n"), oneOf('"\\/bfnrt'), oneOf("0123456789abcdefABCDEF")];
const LITERALS = ["true", "false", "null"];

export class JsonLimitError extends Error {
  readonly limit: "depth" | "entries";
  /** The key of the outermost member that it lies in, if any. */
  field = "";

  constructor(limit: "depth" | "entries") {
    super(`JSON is past its limit on ${limit}`);
    this.limit = limit;
  }
}

export function fail(json: Buffer, at: number): never {
  const [found] = json.toString("utf8", at, at + 4);
  throw new SyntaxError(found ? `unexpected ${JSON.stringify(found)} at byte ${at}` : "it ends too soon");
}

const is = (json: Buffer, at: number, character: string): boolean => json[at] === character.charCodeAt(0);

// Each of these takes the index at which something starts, and returns the index after it.

export function skipSpace(json: Buffer, at: number): number {
  while (at < json.length && IS_SPACE[json[at] ?? END]) at++;
  return at;
}

function skipEscape(json: Buffer, at: number): number {
  if (IS_ESCAPE[json[at + 1] ?? END]) return at + 2;
  const isUnicode = is(json, at + 1, "u") && [2, 3, 4, 5].every((offset) => IS_HEX[json[at + offset] ?? END]);
  return isUnicode ? at + 6 : fail(json, at + 1);
}

function skipString(json: Buffer, at: number): number {
  if (json[at++] !== QUOTE) fail(json, at - 1);
  for (;;) {
    let code: number;
    while ((code = json[at] ?? END) > QUOTE && code !== BACKSLASH) at++;
    if (code === QUOTE) return at + 1;
    if (code === BACKSLASH) at = skipEscape(json, at);
    else if (code >= SPACE) at++;
    else fail(json, at);
  }
}

function skipDigits(json: Buffer, start: number): number {
  let at = start;
  for (let code = json[at] ?? END; code >= ZERO && code <= NINE; code = json[at] ?? END) at++;
  return at > start ? at : fail(json, at);
}

function skipNumber(json: Buffer, at: number): number {
  if (is(json, at, "-")) at++;
  at = json[at] === ZERO ? at + 1 : skipDigits(json, at);
  if (is(json, at, ".")) at = skipDigits(json, at + 1);
  if (!is(json, at, "e") && !is(json, at, "E")) return at;
  return skipDigits(json, is(json, at + 1, "+") || is(json, at + 1, "-") ? at + 2 : at + 1);
}

function skipLiteral(json: Buffer, start: number): number {
  const literal = LITERALS.find((word) => is(json, start, word)) ?? fail(json, start);
  for (let index = 1; index < literal.length; index++)
    if (json[start + index] !== literal.charCodeAt(index)) fail(json, start + index);
  return start + literal.length;
}

/** What closes each container that {@link skipValue} is inside. */
const closers = new Uint8Array(DEEPEST + 1);

/** `levels` is how deeply containers may nest. Nearly every byte of an input passes through this one loop. */
export function skipValue(json: Buffer, at: number, levels: number): number {
  let depth = 0;
  let closer = END;
  let isKey = false;
  for (;;) {
    let code = json[at] ?? END;
    if (code <= SPACE) code = json[(at = skipSpace(json, at))] ?? END;
    if (code === QUOTE) at = skipString(json, at);
    else if (isKey) fail(json, at);
    else if (code <= NINE) at = skipNumber(json, at);
    else if (code !== OPEN_OBJECT && code !== OPEN_ARRAY) at = skipLiteral(json, at);
    else {
      if (depth === levels) throw new JsonLimitError("depth");
      closers[depth++] = closer;
      closer = code === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
      at = skipSpace(json, at + 1);
      if (json[at] !== closer) {
        isKey = code === OPEN_OBJECT;
        continue;
      }
    }

    // What follows it: any closers, then a separator.
    for (;;) {
      if (depth === 0) return at;
      code = json[at] ?? END;
      if (code <= SPACE) code = json[(at = skipSpace(json, at))] ?? END;
      if (isKey || code !== closer) break;
      closer = closers[--depth] ?? END;
      at++;
    }
    if (code !== (isKey ? COLON : COMMA)) fail(json, at);
    isKey = !isKey && closer === CLOSE_OBJECT;
    at++;
  }
}

/** About how many values there are within valid JSON: one for each container, and one more for each comma. */
export function countValues(json: Buffer, at: number, end: number): number {
  let count = 0;
  while (at < end) {
    const code = json[at];
    if (code === COMMA || code === OPEN_ARRAY || code === OPEN_OBJECT) count++;
    at = code === QUOTE ? skipString(json, at) : at + 1;
  }
  return count;
}

/** The key whose opening quote is at `start`. */
export function keyAt(json: Buffer, start: number): string {
  const key = json.toString("utf8", start + 1, skipString(json, start) - 1);
  return key.includes("\\") ? (JSON.parse(`"${key}"`) as string) : key;
}

/** Is given where a child's value starts and, in an object, where its key does. Returns the index after the value. */
type Visit = (start: number, keyStart: number) => number;

/** Like {@link skipValue} for a container, whose children it leaves to `visit`. */
export function visitChildren(json: Buffer, at: number, visit: Visit): number {
  const isObject = json[at] === OPEN_OBJECT;
  const closer = isObject ? CLOSE_OBJECT : CLOSE_ARRAY;
  at = skipSpace(json, at + 1);
  if (json[at] === closer) return at + 1;
  for (;;) {
    const keyStart = at;
    if (isObject) {
      at = skipSpace(json, skipString(json, at));
      at = json[at] === COLON ? skipSpace(json, at + 1) : fail(json, at);
    }
    at = skipSpace(json, visit(at, keyStart));
    if (json[at] === closer) return at + 1;
    at = json[at] === COMMA ? skipSpace(json, at + 1) : fail(json, at);
  }
}
