// The agent profile's subset of Buffer. Each method checks its arguments and has the full Buffer do the work.
import { Buffer as FullBuffer } from "../node/buffer.ts";

const MAX_BYTES = 1024 * 1024;
const ENCODINGS = ["utf8", "utf-8", "hex", "base64", "ascii", "latin1", "binary"];

function checkSize(bytes: number): void {
  if (bytes > MAX_BYTES)
    throw new RangeError(`A Buffer can hold up to 1 MB (${MAX_BYTES} bytes), and this one needs ${bytes}.`);
}

/** `args` are those that follow the data, so any string among them names an encoding. */
function checked(args: unknown[]): unknown[] {
  const unknown = args.find((argument) => typeof argument === "string" && !ENCODINGS.includes(argument.toLowerCase()));
  if (unknown === undefined) return args;
  throw new TypeError(
    `The encoding "${unknown as string}" is not available. Allowed encodings: utf8, hex, base64, ascii, latin1 (binary).`,
  );
}

const isBytes = (value: unknown): value is Uint8Array => ArrayBuffer.isView(value) && value instanceof Uint8Array;

const full = (value: unknown): unknown =>
  isBytes(value) ? FullBuffer.from(value.buffer, value.byteOffset, value.byteLength) : value;

/** Only ever calls the full Buffer's own methods, so that no code of the author's is handed a full Buffer. */
function delegate<Result>(owner: unknown, method: string, ...args: unknown[]): Result {
  if (owner !== FullBuffer && !isBytes(owner)) throw new TypeError(`${method} needs a Buffer.`);
  const target = full(owner) as Record<string, (...args: unknown[]) => Result>;
  return Reflect.apply(target[method] as () => Result, target, args.map(full));
}

/** The same memory as a Buffer of this profile. */
export const toAgentBuffer = (bytes: Uint8Array): Uint8Array =>
  new Buffer(bytes.buffer as ArrayBuffer, bytes.byteOffset, bytes.length);

export class Buffer extends Uint8Array {
  constructor(source: ArrayBuffer, offset?: number, length?: number) {
    super(source, offset, length);
    checkSize(this.length);
  }

  static override from(value: unknown, ...rest: unknown[]): Uint8Array<ArrayBuffer> {
    return toAgentBuffer(delegate(FullBuffer, "from", value, ...checked(rest))) as Uint8Array<ArrayBuffer>;
  }

  static alloc(size: number, fill?: unknown, ...rest: unknown[]): Uint8Array {
    checkSize(size);
    return toAgentBuffer(delegate(FullBuffer, "alloc", size, fill, ...checked(rest)));
  }

  static concat(list: unknown, length?: number): Uint8Array {
    checkSize(length ?? 0);
    return toAgentBuffer(delegate(FullBuffer, "concat", Array.isArray(list) ? Array.from(list, full) : list, length));
  }

  static byteLength(value: unknown, ...rest: unknown[]): number {
    return delegate(FullBuffer, "byteLength", value, ...checked(rest));
  }

  static compare(a: unknown, b: unknown): number {
    return delegate(FullBuffer, "compare", a, b);
  }

  static isBuffer(value: unknown): boolean {
    return value instanceof Buffer;
  }

  override toString(...args: unknown[]): string {
    return delegate(this, "toString", ...checked(args));
  }

  /** Shares memory, as Node's does. */
  override slice(start?: number, end?: number): Uint8Array<ArrayBuffer> {
    return this.subarray(start, end);
  }

  override fill(value: unknown, ...rest: unknown[]): this {
    delegate(this, "fill", value, ...checked(rest));
    return this;
  }

  equals(other: unknown): boolean {
    return delegate(this, "equals", other);
  }

  write(text: unknown, ...rest: unknown[]): number {
    return delegate(this, "write", text, ...checked(rest));
  }

  copy(...args: unknown[]): number {
    return delegate(this, "copy", ...args);
  }

  toJSON(): object {
    return delegate(this, "toJSON");
  }
}

/** Never handed out, but frozen with the rest in case that is ever wrong. */
export const hidden = [FullBuffer];
