/**
 * The globals of a reused context: those that only compute. Code that names any other runs in a fresh
 * one. Promise is left out because a handler can swallow an error, and Reflect because it reports a
 * refused write instead of throwing.
 */
export const REUSABLE_GLOBALS = `
  undefined NaN Infinity isNaN isFinite parseInt parseFloat
  decodeURI decodeURIComponent encodeURI encodeURIComponent escape unescape
  Object Array Number Boolean String Symbol BigInt Date RegExp Iterator JSON Math Intl Map Set WeakMap WeakSet
  Error RangeError ReferenceError SyntaxError TypeError URIError console`
  .trim()
  .split(/\s+/);

/** The one module of a reused context, under both its names. It is half of all imports, and nearly always for these. */
export const REUSABLE_MODULE = {
  names: ["crypto", "node:crypto"],
  members: ["createHash", "createHmac", "hash", "randomUUID"],
};
