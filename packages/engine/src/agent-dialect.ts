// What the agent profile has and lacks. The guest builds its globals from this, and the check judges by it.

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Every global of an agent function. Whatever else the engine defines is removed. */
export const AGENT_GLOBALS = words(`
  globalThis undefined NaN Infinity isNaN isFinite parseInt parseFloat
  decodeURI decodeURIComponent encodeURI encodeURIComponent escape unescape
  Object Function Array Number Boolean String Symbol BigInt Date RegExp Promise Iterator JSON Math Reflect
  Map Set WeakMap WeakSet ArrayBuffer Uint8Array DataView
  Error AggregateError EvalError RangeError ReferenceError SyntaxError TypeError URIError
  SuppressedError DisposableStack AsyncDisposableStack
  console Buffer URL URLSearchParams Intl crypto apis tools
`);

const ADVICE = {
  "fetch XMLHttpRequest WebSocket Worker": "Use apis.execute(name, options) to call a configured API.",
  "setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate queueMicrotask":
    "Use await on your calls: a function cannot wait or schedule work for later.",
  "require process module exports __dirname __filename global fs http https child_process":
    'Import one of the allowed modules instead: "crypto" or "apis".',
  "eval Function": "Write the logic in the function body.",
  btoa: 'Use Buffer.from(text).toString("base64").',
  atob: 'Use Buffer.from(encoded, "base64").toString().',
  TextEncoder: "Use Buffer.from(text).",
  TextDecoder: 'Use buffer.toString("utf8").',
  structuredClone: "Use JSON.parse(JSON.stringify(value)).",
  performance: "Use Date.now().",
  Proxy: "Use a plain object, with getters if need be.",
  "WeakRef FinalizationRegistry": "Use an ordinary reference, or a WeakMap.",
  WebAssembly: "Write the logic in JavaScript.",
  [`SharedArrayBuffer Atomics Int8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array
    Float16Array Float32Array Float64Array BigInt64Array BigUint64Array`]: "Use Uint8Array, DataView or Buffer.",
  "Symbol.for Symbol.keyFor": "Use Symbol().",
  [words("$1 $2 $3 $4 $5 $6 $7 $8 $9 $_ $& $+ $` $' input lastMatch lastParen leftContext rightContext")
    .map((name) => `RegExp.${name}`)
    .join(" ")]: "Use the match array that a regex returns.",
  data: "Use the function's arguments, (params, context): context has profile, user, sender and source.",
  "ymLib app": "Use the function's arguments, (params, context), and apis.execute.",
  "resolve reject": "Use return or throw to end the function.",
};

/** The message for each blocked global, or `Global.member`, with what to use instead. */
export const BLOCKED_IN_AGENT: ReadonlyMap<string, string> = new Map(
  Object.entries(ADVICE).flatMap(([names, advice]) =>
    words(names).map((name) => [name, `${name} is not available in agent functions. ${advice}`] as const),
  ),
);

export const FROZEN_ADVICE = "Built-ins are frozen in agent functions. Use a helper function or an object of your own.";
