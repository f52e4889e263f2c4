const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);
const TAGS =
  `ArrayBuffer AsyncFunction BigInt64Array BigUint64Array DataView Date Float16Array Float32Array Float64Array
  GeneratorFunction Int8Array Int16Array Int32Array Map Promise RegExp Set Uint8Array Uint8ClampedArray Uint16Array
  Uint32Array WeakMap WeakSet CryptoKey KeyObject SharedArrayBuffer`.split(/\s+/);
const BOXES = ["BigInt", "Boolean", "Number", "String", "Symbol"];

const boxOf = (value: unknown): string => (typeof value === "object" ? tagOf(value) : "");

export const types = {
  ...Object.fromEntries(TAGS.map((tag) => [`is${tag}`, (value: unknown) => tagOf(value) === tag])),
  ...Object.fromEntries(BOXES.map((tag) => [`is${tag}Object`, (value: unknown) => boxOf(value) === tag])),
  isAnyArrayBuffer: (value: unknown): boolean => value instanceof ArrayBuffer,
  isArrayBufferView: (value: unknown): boolean => ArrayBuffer.isView(value),
  isBoxedPrimitive: (value: unknown): boolean => BOXES.includes(boxOf(value)),
  isNativeError: (value: unknown): boolean => value instanceof Error,
  // The language gives no way to tell.
  isProxy: (): boolean => false,
  isTypedArray: (value: unknown): boolean => ArrayBuffer.isView(value) && !(value instanceof DataView),
};
