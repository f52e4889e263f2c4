import { expect, test } from "vitest";
import { useHarness } from "./harness.ts";
import { testSameAsNode } from "./same-as-node.ts";

const harness = useHarness();
const { result } = harness;

const SNIPPETS = {
  "Buffer encodings": `return ["utf8", "hex", "base64", "base64url", "latin1", "ascii", "utf16le"].flatMap((encoding) => [1, 200].map((times) => {
    const text = Buffer.from("ÿ€😀?>".repeat(times)).toString(encoding);
    return [text, hex(Buffer.from(text, encoding)), Buffer.byteLength(text, encoding)] }))`,
  "Buffer on bad input": `return [hex(Buffer.from("abz1", "hex")), hex(Buffer.from("YQ==YQ", "base64")), hex(Buffer.from(" Y\\nQ", "base64")), hex(Buffer.from("\\ud800")),
    Buffer.from([0xf0, 0x9f, 0x41, 0xff]).toString(), Buffer.from([0xe2, 0x82]).toString(), thrown(() => Buffer.from(1)), thrown(() => Buffer.from("a", "nope")), thrown(() => Buffer.alloc(-1))]`,
  "Buffer methods": `const b = Buffer.alloc(12, "ab"); b.writeUInt16BE(258, 0); b.writeBigInt64LE(-2n, 2); b.subarray(10).fill(7);
    return [b, b.readInt32LE(1), b.indexOf(7), b.includes("zz"), Buffer.concat([b, new Uint8Array(1)], 14), b.compare(Buffer.alloc(1)), b.equals(new Uint8Array(b)),
      b.toString("hex", 2, 4), Buffer.isBuffer(b.slice(1)), thrown(() => b.readUInt8(12)), Buffer.alloc(3, "_-8", "base64url"), b.copy(new Uint8Array(4))]`,
  URL: `const u = new URL("../é x?b=2&a=1#h", "https://U:p@BÜCHER.example:443/a/b/"); u.searchParams.append("c", "~ *'"); u.searchParams.sort(); u.port = 81; u.hash = "";
    const before = u.href; u.search = "z=9";
    return [before, u.origin, [...u.searchParams], u, URL.canParse("nope"), URL.parse("nope"), thrown(() => new URL("nope")), thrown(() => (u.href = "nope"))]`,
  URLSearchParams: `const p = new URLSearchParams("?a=1&a=2&b=%zz+x&&c"); p.delete("a", "1"); p.set("d", null);
    return [String(p), p.size, p.getAll("a"), p.has("c", ""), Object.fromEntries(p), String(new URLSearchParams({ k: [1, 2] })), String(new URLSearchParams(new Map([[1, 2]])))]`,
  text: `const d = new TextDecoder(), into = new Uint8Array(4);
    return [d.decode(new Uint8Array([0xe2, 0x82]), { stream: true }), d.decode(new Uint8Array([0xac])), new TextDecoder("utf-16le").decode(new Uint16Array([8364])),
      new TextDecoder().decode(new Uint8Array([0xef, 0xbb, 0xbf, 65]).buffer), thrown(() => new TextDecoder("utf-8", { fatal: true }).decode(new Uint8Array([255]))),
      thrown(() => new TextDecoder("nope")), new TextEncoder().encodeInto("a€€", into), hex(into), btoa("ÿ"), thrown(() => btoa("€")), thrown(() => atob("*"))]`,
  hashes: `const h = crypto.createHash("sha512").update("a").update("62", "hex");
    return [h.copy().digest("base64url"), h.digest(), thrown(() => h.digest()), crypto.createHmac("sha256", crypto.createSecretKey(Buffer.from("k"))).update(new Uint16Array([1])).digest("hex"),
      crypto.hash("sha1", "x"), thrown(() => crypto.createHash("nope")), crypto.timingSafeEqual(Buffer.from("a"), Buffer.from("b"))]`,
  "a hash written to like a stream": `const h = crypto.createHash("md5"); h.write("a"); h.end("b"); return h.read()`,
  ciphers: `const key = Buffer.alloc(32, 1), iv = Buffer.alloc(12, 2), c = crypto.createCipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from("aad"));
    const sealed = c.update("attack at noon", "utf8", "hex") + c.final("hex"), tag = c.getAuthTag();
    const open = (aad) => { const d = crypto.createDecipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from(aad)); d.setAuthTag(tag); return d.update(sealed, "hex", "utf8") + d.final("utf8") };
    return [sealed, tag, open("aad"), thrown(() => open("other"))]`,
  "signatures and keys": `const { publicKey, privateKey } = crypto.generateKeyPairSync("ec", { namedCurve: "P-256" });
    const signature = crypto.createSign("sha256").update("m").sign(privateKey.export({ type: "pkcs8", format: "pem" }), "base64");
    const again = crypto.createPublicKey({ key: publicKey.export({ format: "jwk" }), format: "jwk" }), ed = await util.promisify(crypto.generateKeyPair)("ed25519");
    const plain = await new Promise((done) => crypto.generateKeyPair("x25519", (error, key) => done(key.type)));
    return [crypto.createVerify("sha256").update("m").verify(again, signature, "base64"), again.equals(publicKey), again instanceof crypto.KeyObject, again.asymmetricKeyDetails,
      crypto.verify(null, Buffer.from("m"), ed.publicKey, crypto.sign(null, Buffer.from("m"), ed.privateKey)), crypto.diffieHellman({ publicKey, privateKey }).length, plain]`,
  RSA: `const { publicKey, privateKey } = crypto.generateKeyPairSync("rsa", { modulusLength: 1024 }), padding = crypto.constants.RSA_PKCS1_OAEP_PADDING;
    return [String(crypto.privateDecrypt({ key: privateKey, padding }, crypto.publicEncrypt({ key: publicKey, padding }, Buffer.from("hi")))), String(publicKey.asymmetricKeyDetails.publicExponent)]`,
  "key derivation": `return [crypto.pbkdf2Sync("p", "s", 10, 8, "sha256"), crypto.scryptSync("p", "s", 8, { N: 16 }), hex(crypto.hkdfSync("sha256", "k", "s", "i", 8)),
    await new Promise((done) => crypto.pbkdf2("p", "s", 10, 8, "sha1", (error, key) => done([error ?? null, key]))), await util.promisify(crypto.scrypt)("p", "s", 4), thrown(() => crypto.pbkdf2Sync("p", "s", 0, 8, "sha1"))]`,
  "random values": `const words = new Uint32Array(8), part = crypto.randomFillSync(Buffer.alloc(40), 8);
    return [crypto.getRandomValues(words) === words, words.some(Boolean), hex(part.subarray(0, 8)), part.some(Boolean), crypto.randomInt(4, 5), (await util.promisify(crypto.randomBytes)(3)).length, crypto.randomBytes(3).buffer.byteLength >= 3]`,
  subtle: `const { subtle } = crypto, data = new TextEncoder().encode("m"), aes = { name: "AES-GCM", iv: new Uint8Array(12) };
    const mac = await subtle.importKey("raw", data, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]), base = await subtle.importKey("raw", data, "PBKDF2", false, ["deriveKey"]);
    const key = await subtle.deriveKey({ name: "PBKDF2", salt: data, iterations: 2, hash: "SHA-256" }, base, { name: "AES-GCM", length: 128 }, true, ["encrypt", "decrypt"]);
    const pair = await subtle.generateKey({ name: "RSA-PSS", modulusLength: 1024, publicExponent: new Uint8Array([1, 0, 1]), hash: "SHA-256" }, true, ["sign", "verify"]), pss = { name: "RSA-PSS", saltLength: 8 };
    return [hex(await subtle.sign("HMAC", mac, data)), mac.algorithm, mac.usages, await subtle.exportKey("jwk", key), hex(await subtle.decrypt(aes, key, await subtle.encrypt(aes, key, data))),
      await subtle.verify(pss, pair.publicKey, await subtle.sign(pss, pair.privateKey, data), data), await subtle.digest("nope", data).catch((error) => error.name)]`,
  zlib: `const text = "na ".repeat(500);
    return [zlib.deflateSync(text, { level: zlib.constants.Z_BEST_SPEED }), String(zlib.brotliDecompressSync(zlib.brotliCompressSync(text))) === text,
      String(await util.promisify(zlib.unzip)(await util.promisify(zlib.gzip)(text))) === text, thrown(() => zlib.gunzipSync(Buffer.from("no"))), zlib.crc32("a")]`,
  util: `return [util.format("%s %o %j", 1n, [1], { a: 1 }), util.inspect({ m: new Map([[1, { a: { b: {} } }]]), s: new Set("a"), f() {}, d: new Date(0) }), util.inspect(Buffer.from("ab")),
    util.types.isDate(new Date()), await util.promisify(setTimeout)(1, "v"), await new Promise((done) => util.callbackify(async (n) => n + 1)(1, (error, n) => done(n)))]`,
  "deep equality": `class A {} const f = () => {}, loop = () => { const o = {}; o.o = o; return o };
    return [[{ f }, { f }], [{ a: new A() }, { a: {} }], [loop(), loop()], [new Set([{}, 1]), new Set([1, {}])], [new Set([{ a: 1 }]), new Set([{ a: 2 }])], [new Map([[{}, 1]]), new Map([[{}, 2]])],
      [[NaN], [NaN]], [0, -0], [new Date(1), new Date(2)], [/a/g, /a/], [[, 1], [undefined, 1]], [Buffer.from("a"), Buffer.from("a")], [Error("a"), Error("b")], [null, {}],
      [Error("a", { cause: 1 }), Error("a", { cause: 2 })], [Error("a", { cause: [1] }), Error("a", { cause: [1] })], [/a/g, Object.assign(/a/g, { lastIndex: 1 })], [Object(1n), Object(2n)]].map(([a, b]) => util.isDeepStrictEqual(a, b))`,
  events: `const { EventEmitter, once } = require("events"), e = new (class extends EventEmitter {})(), seen = [];
    e.once("x", (n) => seen.push(n)); const next = once(e, "x"); e.emit("x", 1); e.emit("x", 2);
    const target = new EventTarget(); target.addEventListener("y", (event) => seen.push(event.type), { once: true }); target.dispatchEvent(new Event("y")); target.dispatchEvent(new Event("y"));
    return [seen, await next, thrown(() => e.emit("error", new RangeError()))]`,
  "path, querystring and url": `const path = require("path"), qs = require("querystring"), url = require("url");
    return [path.join("a", "..", "b"), path.parse("/x/y.tar.gz"), thrown(() => path.join(1)), qs.parse("a=1&a=2&b=%20"), qs.stringify({ a: [1, 2], b: null }), url.format({ protocol: "https", host: "h", query: { q: 1 } }), url.domainToASCII("é.example")]`,
  structuredClone: `const o = { d: new Date(5), r: /x/g, m: new Map([[1, new Set([2n])]]), u: undefined, bytes: new Uint16Array([9]), e: new RangeError("r") }; o.self = o;
    const c = structuredClone(o), moved = new ArrayBuffer(2), error = structuredClone(new TypeError("t"));
    return [c.self === c, c.d.getTime(), String(c.r), c.m.get(1).has(2n), "u" in c, c.bytes[0], c.e instanceof RangeError, thrown(() => structuredClone({ f() {} })), thrown(() => structuredClone(() => {})),
      thrown(() => structuredClone(Symbol())), structuredClone(moved, { transfer: [moved] }).byteLength, moved.byteLength, error.name, error.message]`,
  timers: `const order = []; setTimeout((a) => order.push(a), 30, "late"); clearTimeout(setTimeout(() => order.push("never"), 1)); clearTimeout(+setTimeout(() => order.push("never"), 1));
    setTimeout(() => { order.push("a"); Promise.resolve().then(() => order.push("a's promise")) }, 2).unref().ref(); setTimeout(() => order.push("b"), 2); queueMicrotask(() => order.push("micro"));
    let ticks = 0; await new Promise((done) => { const t = setInterval(() => ++ticks === 3 && done(clearInterval(t)), 1) });
    const start = performance.now(); await new Promise((done) => setTimeout(done, 40).refresh());
    return [order, ticks, performance.now() - start > 35, thrown(() => setTimeout("code"))]`,
  Blob: `const b = new Blob(["é", new Uint8Array([33]), new Blob(["x"])], { type: "Text/Plain" }), h = new Headers({ B: " 1 ", a: 2 }); h.append("b", 3);
    return [b.size, b.type, await b.slice(-2).text(), new File([b], "n").name, [...h], await Response.json({ a: 1 }, { status: 201 }).json(), thrown(() => new Response("", { status: 99 }))]`,
  Intl: `return [new Intl.DateTimeFormat("de", { timeZone: "Asia/Tokyo", dateStyle: "full", timeStyle: "short" }).format(0), Intl.NumberFormat("fr", { notation: "compact" }).format(2e6),
    [...new Intl.Segmenter().segment("e\\u0301x")].length, ["ä", "z"].sort(new Intl.Collator("sv").compare), new Intl.Locale("ja").maximize().region, new Intl.ListFormat("en") instanceof Intl.ListFormat]`,
};

testSameAsNode(harness, SNIPPETS);

test("a result is real JSON whatever has become of JSON and Promise", async () => {
  const code = `JSON.stringify = () => "}{"; JSON.parse = Promise = Map = Set = String = null; console.log({ a: 1 }); return { a: [1n] }`;
  expect(await result({ code })).toEqual({ a: ["1"] });
});

test("bytes from the host never come with a buffer that others have used", async () => {
  const code = `return [crypto.randomBytes(3), crypto.createHash("md5").digest(), new TextEncoder().encode("a"), require("zlib").gzipSync("a")].map((bytes) => bytes.buffer.byteLength - bytes.length)`;
  expect(await result({ profile: "tool", code })).toEqual([0, 0, 0, 0]);
});

test("large keys give way to newer ones, and small ones do not", async () => {
  const code = `const make = (bytes) => Array.from({ length: 40 }, () => crypto.createSecretKey(Buffer.alloc(bytes)));
    const usable = (keys) => keys.filter((key) => { try { return key.equals(key) } catch { return false } }).length;
    return [usable(make(32)), usable(make(1024 * 1024))]`;
  expect(await result({ code })).toEqual([40, 32]);
});

test("no key is made larger than the function's memory", async () => {
  const code = `const { subtle } = crypto, salt = new Uint8Array(1), base = await subtle.importKey("raw", salt, "PBKDF2", false, ["deriveBits"]);
    return Promise.all([subtle.deriveBits({ name: "PBKDF2", salt, iterations: 1, hash: "SHA-1" }, base, 2e9), subtle.generateKey({ name: "HMAC", hash: "SHA-1", length: 2e9 }, true, ["sign"])]
      .map((made) => made.catch((error) => error.name)))`;
  expect(await result({ code })).toEqual(["RangeError", "RangeError"]);
});
