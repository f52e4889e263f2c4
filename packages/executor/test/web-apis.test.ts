import { brotliDecompressSync, gunzipSync, inflateRawSync, inflateSync } from "node:zlib";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { useHarness, useServer } from "./harness.ts";
import { testSameAsNode } from "./same-as-node.ts";

const server = await useServer({ "/broken": (response) => response.destroy() });
const harness = useHarness({ EGRESS_ALLOWLIST: server.host });
const { run, result } = harness;

const SNIPPETS = {
  "bad hex": `const into = Buffer.alloc(4);
    return [...["a1 b2", "1z", "a1-5", "0x10", "abc", " a1", "ab".repeat(300) + "1z"].map((text) => hex(Buffer.from(text, "HEX"))), into.write("ff1g", 1, "hex"), hex(into), thrown(() => Buffer.alloc(2, "1z", "hex"))]`,
  Headers: `const h = new Headers([["Cookie", "a=1"], ["cookie", "b=2"], ["set-cookie", "x"], ["set-cookie", "y"], ["b", "\\f1\\t "]]), seen = [];
    for (const [name] of h) { seen.push(name); if (name === "b") h.append("z", "late") }
    return [[...h], seen, h.keys().toArray(), thrown(() => h.append("a")), thrown(() => h.set("a", "€")), thrown(() => new Headers(["ab"])), thrown(() => Response.error().headers.set("a", "1"))]`,
  FormData: `const form = new FormData(); form.append("t", Buffer.from("é")); form.append("f", new File([new Uint8Array([137, 255])], "a", { lastModified: 5 }), "b.png");
    const back = await new Response(form).formData();
    return [back.get("t"), back.get("f").name, hex(await back.get("f").bytes()), form.get("f").lastModified, thrown(() => form.append("f", Buffer.from("a"), "a.png")), thrown(() => new FormData({ a: 1 }))]`,
  "Request and Response": `const first = new Request("http://a/", { method: "POST", body: "x", credentials: "omit" }), second = new Request(first);
    return [first.bodyUsed, second.credentials, second.cache, await second.text(), thrown(() => new Request("http://u:p@a/")), thrown(() => new Request("http://a/", { method: "a b" })),
      thrown(() => new Response("x", { status: 204 })), thrown(() => Response.json(undefined)), thrown(() => Response.redirect("http://a", 200)), Response.redirect("http://A").headers.get("location")]`,
  events: `const target = new EventTarget(), seen = [], event = new CustomEvent("x", { detail: 7, cancelable: true });
    target.addEventListener("x", (e) => { seen.push(e.detail, e.currentTarget === target); e.preventDefault(); e.stopImmediatePropagation() });
    target.addEventListener("x", () => seen.push("never"));
    return [target.dispatchEvent(event), seen, event.target === target, event instanceof Event, thrown(() => new Event()), thrown(() => target.dispatchEvent({ type: "x" }))]`,
  signals: `const control = new AbortController(), any = AbortSignal.any([AbortSignal.any([control.signal])]), order = [];
    any.onabort = () => order.push("any"); control.signal.addEventListener("abort", () => order.push(any.aborted)); control.abort();
    const timeout = AbortSignal.timeout(1); await new Promise((done) => setTimeout(done, 20));
    return [order, any.reason instanceof DOMException, any.reason.code, timeout.reason.name, thrown(() => new AbortSignal())]`,
  DOMException: `const caught = (act) => { try { act() } catch (error) { return error } }, failed = await crypto.subtle.digest("nope", new Uint8Array()).catch((error) => error);
    return [caught(() => atob("*")), caught(() => crypto.getRandomValues(new Float32Array(1))), failed, new DOMException("m", { name: "NotFoundError", cause: 1 })]
      .map((error) => [error instanceof DOMException, error.name, error.code]).concat(DOMException.ABORT_ERR)`,
  CryptoKey: `const key = await crypto.subtle.generateKey(Object.create({ name: "HMAC", hash: "SHA-256" }), false, ["sign"]), sign = async (k) => hex(await crypto.subtle.sign("HMAC", k, new Uint8Array(1)));
    return [key instanceof CryptoKey, crypto.subtle instanceof SubtleCrypto, crypto.webcrypto instanceof Crypto, Object.keys(key), key.algorithm, await sign(key) === await sign(structuredClone(key)), thrown(() => new CryptoKey())]`,
  "cloning the web's objects": `const file = new File(["a"], "n", { type: "t/t" }), copy = structuredClone({ list: [file, file], map: new Map([[1, file]]), error: new DOMException("m", "AbortError") });
    return [copy.list[0] !== file, copy.list[0] === copy.list[1], await copy.map.get(1).text(), copy.error.name, thrown(() => structuredClone({ url: new URL("http://a") })), thrown(() => structuredClone(1, { transfer: [new Uint8Array(1)] }))]`,
  "URLs in Node's modules": `const url = new URL("http://u:p@é.example/b?q#h"), { format } = require("url");
    return [format(url), format(url, { auth: false, search: false, unicode: true }), [url.href, "http://other"].map((href) => util.isDeepStrictEqual([url], [new URL(href)]))]`,
  "a delay past 32 bits": `return new Promise((done) => setTimeout(done, 2 ** 32, "at once"))`,
  "a Blob's arguments": `const reader = new Blob(["abc"]).stream().getReader({ mode: "byob" });
    return [thrown(() => new Blob("text")), thrown(() => new Blob([], "text/plain")), thrown(() => new File([])), hex((await reader.read(new Uint8Array(2))).value), (await new Blob([]).stream().getReader().read()).done]`,
  "a body and its stream": `const locked = new Response("a"), reader = locked.body.getReader(), whileLocked = [locked.bodyUsed, await rejected(locked.text())];
    reader.releaseLock();
    const read = new Response("b"); await read.text();
    const given = new Response(new Blob(["c"]).stream()), copy = given.clone(), own = new Response("d"), ownCopy = own.clone();
    return [whileLocked, await locked.text(), read.body.locked, await given.text(), await copy.text(), thrown(() => given.clone()), (await Array.fromAsync(own.body)).map(hex), own.bodyUsed, await ownCopy.text(),
      await rejected(new Response(ReadableStream.from(["text"])).text()), await new Response((async function* () { yield "e"; yield new Uint8Array([102]) })()).text()]`,
  "text streams": `const bytes = await Array.fromAsync(ReadableStream.from(["a\\ud83d", "\\ude00", "", "\\ud83d"]).pipeThrough(new TextEncoderStream()));
    const decode = (chunks, ...args) => Array.fromAsync(ReadableStream.from(chunks.map((chunk) => new Uint8Array(chunk))).pipeThrough(new TextDecoderStream(...args)));
    return [bytes.map(hex), await decode([[0xe2], [0x82, 0xac], [0xe2]]), await decode([[0xa4]], "iso-8859-15"), await rejected(decode([[0xe2]], "utf-8", { fatal: true })), new CountQueuingStrategy({ highWaterMark: 2 }).size()]`,
  "compression streams": `const through = (bytes, stream) => new Response(new Blob([bytes]).stream().pipeThrough(stream)).text(), gzip = zlib.gzipSync("ab");
    const early = new CompressionStream("deflate"), writer = early.writable.getWriter(); await writer.write(Buffer.from("cd")); await writer.close();
    return [await through(gzip, new DecompressionStream("gzip")), await through(Buffer.concat([gzip, gzip]), new DecompressionStream("gzip")), String(zlib.inflateSync(await new Response(early.readable).bytes())),
      await rejected(through(gzip.subarray(0, -1), new DecompressionStream("gzip"))) !== "fulfilled", await rejected(through("no", new DecompressionStream("deflate"))) !== "fulfilled", thrown(() => new CompressionStream("zip"))]`,
  "util.inspect": `return [new Blob(["a"]), new Headers({ a: "1" }), new AbortController()].map((value) => util.inspect(value))`,
};

const UNPATCHED_SNIPPETS = {
  URLPattern: `const pattern = new URLPattern({ hostname: "{*.}?example.com", pathname: "/orders/:id(\\\\d+)" });
    return [pattern.exec("https://a.example.com/orders/12").pathname.groups, pattern.test("https://example.com/orders/x"), new URLPattern("/a/*", "https://b").test("https://b/a/c"), thrown(() => new URLPattern("/a"))]`,
};

testSameAsNode(harness, SNIPPETS);
testSameAsNode(harness, UNPATCHED_SNIPPETS, { patched: false });

test.each(["Buffer.from([137, 255])", "new Uint8Array(1)", "new ArrayBuffer(1)"])(
  "a form refuses %s rather than garble it",
  async (bytes) => {
    const { error } = await run({ code: `new FormData().set("f", ${bytes})` });
    expect(error).toMatchObject({ name: "TypeError", message: expect.stringContaining("new Blob([bytes])"), line: 1 });
  },
);

test("fetch sends a stream of strings or bytes, and cookies as one header", async () => {
  const code = `const body = ReadableStream.from(["é", new Uint8Array([33])]), headers = [["cookie", "a=1"], ["cookie", "b=2"]];
    return (await fetch("${server.url}", { method: "POST", body, headers })).json()`;
  expect(await result({ code })).toMatchObject({ body: "é!", headers: { cookie: "a=1; b=2" } });
});

test("a failed fetch has its reason as its cause", async () => {
  const code = `return fetch("${server.url}/broken").catch((error) => [error.message, error.cause.message, error.cause.code === error.code])`;
  const [message, cause, sameCode] = (await result({ code })) as unknown[];
  expect([message, sameCode]).toEqual([`fetch failed: ${cause}`, true]);
});

test("an error in an event listener ends the run, on the author's line", async () => {
  const code = `const target = new EventTarget();\ntarget.addEventListener("x", () => { throw new RangeError("mine") });\ntarget.dispatchEvent(new Event("x"))`;
  expect((await run({ code })).error).toMatchObject({ name: "RangeError", message: "mine", line: 2 });
});

test("libraries do not depend on globals that the author has replaced", async () => {
  const code = `globalThis.URL = globalThis.Event = "mine"; return [new URLPattern("https://a/:b").test("https://a/c"), AbortSignal.abort().aborted]`;
  expect(await result({ code })).toEqual([true, true]);
});

test("any bytes, cut anywhere, are compressed as zlib reads them and decompressed again", async () => {
  const code = `const through = (chunks, stream) => Array.fromAsync(ReadableStream.from(chunks).pipeThrough(stream)).then(Buffer.concat);
    const packed = await through(params.chunks.map((chunk) => Buffer.from(chunk, "hex")), new CompressionStream(params.format));
    const cut = params.cut % (packed.length + 1);
    return [packed, await through([packed.subarray(0, cut), packed.subarray(cut)], new DecompressionStream(params.format))].map((bytes) => bytes.toString("hex"))`;
  const inflaters = {
    gzip: gunzipSync,
    deflate: inflateSync,
    "deflate-raw": inflateRawSync,
    brotli: brotliDecompressSync,
  };
  const chunk = fc
    .tuple(fc.uint8Array({ maxLength: 20 }), fc.constantFrom(1, 4096, 16_384))
    .map(([bytes, times]) => Buffer.from(bytes).toString("hex").repeat(times));
  const property = fc.asyncProperty(
    fc.constantFrom(...Object.entries(inflaters)),
    fc.array(chunk, { maxLength: 3 }),
    fc.nat(),
    async ([format, inflate], chunks, cut) => {
      const [packed, unpacked] = (await result({ code, params: { format, chunks, cut } })) as string[];
      expect(inflate(Buffer.from(packed, "hex")).toString("hex")).toBe(chunks.join(""));
      expect(unpacked).toBe(chunks.join(""));
    },
  );
  await fc.assert(property, { seed: 18, numRuns: 30 });
});

test("a chunk that expands past the memory limit is decompressed as it is read", async () => {
  const code = `const member = require("zlib").gzipSync(new Uint8Array(1e7)); let size = 0;
    for await (const part of new Blob(Array(20).fill(member)).stream().pipeThrough(new DecompressionStream("gzip"))) size += part.length;
    return size`;
  expect(await result({ profile: "tool", code, timeoutMs: 60_000 })).toBe(2e8);
}, 60_000);

test("a pattern that backtracks for ever costs only its own run", async () => {
  const code = `new URLPattern({ pathname: "/((?:a+)+b)" }).test({ pathname: "/" + "a".repeat(60) })`;
  const stuck = run({ code, timeoutMs: 1000 });
  expect(await result({ code: "return btoa('a')", tenant: "other" })).toBe("YQ==");
  expect((await stuck).error?.code).toBe("timeout");
});

test("what the web's classes hand to an agent function is frozen", async () => {
  const code = `export default async () => {
    const error = await crypto.subtle.digest("nope", new Uint8Array()).catch((thrown) => thrown), url = new URL("http://a");
    const found = new Set([error, url, url.searchParams.keys(), await crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-1" }, false, ["sign"])].map(Object.getPrototypeOf));
    for (const key of Object.getOwnPropertySymbols(url)) found.add(Object.getOwnPropertyDescriptor(url, key).get);
    return [error.code, ...[...found].map(Object.isFrozen)];
  }`;
  expect(await result({ profile: "agent", code })).toEqual([9, true, true, true, true, true]);
});
