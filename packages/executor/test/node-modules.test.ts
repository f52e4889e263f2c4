import { expect, test } from "vitest";
import { useHarness } from "./harness.ts";
import { testSameAsNode } from "./same-as-node.ts";

const harness = useHarness();

const SNIPPETS = {
  stream: `const stream = require("stream"), { Readable, Transform, Writable } = stream, { pipeline } = require("stream/promises"), seen = [];
    await pipeline(Readable.from(["a", "é"]), new Transform({ transform: (chunk, _, done) => done(null, String(chunk).toUpperCase()) }),
      new Writable({ write(chunk, _, done) { seen.push([Buffer.isBuffer(chunk), String(chunk)]); done() } }));
    const split = new stream.PassThrough().setEncoding("utf8"); split.write(Buffer.from([0xe2])); split.end(new Uint8Array([0x82, 0xac]));
    return [seen, await split.toArray(), split instanceof require("events"), split instanceof stream, stream === stream.Stream, await Readable.from([1, 2]).map((n) => n * 2).toArray(),
      await rejected(pipeline(async function* () { throw new RangeError() }, new stream.PassThrough())), await rejected(pipeline(new stream.PassThrough(), new stream.PassThrough(), { signal: AbortSignal.abort() }))]`,
  "between Node's streams and the web's": `const { Duplex, PassThrough, Readable, Writable } = require("stream"), { pipeline } = require("stream/promises"), web = require("stream/web"), seen = [];
    await pipeline(Readable.fromWeb(new Blob(["ab"]).stream()), Duplex.fromWeb(new CompressionStream("gzip")), Writable.fromWeb(new WritableStream({ write: (chunk) => void seen.push(chunk) })));
    const echoed = Readable.toWeb(Readable.from([Buffer.from("cd")])).pipeThrough(Duplex.toWeb(new PassThrough()));
    return [String(zlib.gunzipSync(Buffer.concat(seen))), await new Response(echoed).text(), web.ReadableStream === ReadableStream, Object.keys(web).sort()]`,
  "hashes, ciphers and zlib as streams": `const { Readable } = require("stream"), { pipeline } = require("stream/promises"), { buffer, text } = require("stream/consumers");
    const hash = crypto.createHash("sha256"), key = Buffer.alloc(16), source = () => Readable.from(["ab", "cd"]);
    await pipeline(source(), hash);
    const sealed = await buffer(source().pipe(crypto.createCipheriv("aes-128-cbc", key, key)));
    const packed = await buffer(source().pipe(zlib.createGzip({ level: 9 })));
    return [hex(hash.read()), await text(source().pipe(crypto.createHmac("md5", "k").setEncoding("hex"))), hex(sealed), String(zlib.gunzipSync(packed)),
      await text(Readable.from([packed]).pipe(zlib.createUnzip())), await text(source().pipe(zlib.createDeflateRaw()).pipe(new zlib.InflateRaw())),
      await text(source().pipe(zlib.createBrotliCompress()).pipe(zlib.createBrotliDecompress())), await rejected(pipeline(source(), zlib.createGunzip())) !== "fulfilled"]`,
  "events.on and events.once": `const { EventEmitter, on, once } = require("events"), emitter = new EventEmitter(), target = new EventTarget();
    const all = on(emitter, "n", { close: ["end"] }), first = once(emitter, "n"), heard = once(target, "go");
    emitter.emit("n", 1, 2); emitter.emit("n", 3); emitter.emit("end"); target.dispatchEvent(new Event("go"));
    const seen = [await Array.fromAsync(all), await first, (await heard)[0].type], failing = rejected(once(emitter, "n"));
    emitter.emit("error", new RangeError());
    return [seen, await failing, await rejected(once(emitter, "n", { signal: AbortSignal.abort() })), emitter.eventNames()]`,
  MessageChannel: `const { port1, port2 } = new MessageChannel(), sent = { n: new Map([[1, 2]]) }, order = [];
    port1.postMessage(sent); sent.n.clear();
    const arriving = new Promise((resolve) => port2.onmessage = ({ data }) => { order.push("message"); resolve([...data.n]) });
    order.push("sent"); const data = await arriving; port1.close();
    return [data, order, port1 instanceof MessagePort, thrown(() => new MessagePort())]`,
  string_decoder: `const { StringDecoder } = require("string_decoder"), utf8 = new StringDecoder(), base64 = new StringDecoder("base64");
    return [utf8.write(Buffer.from([0xe2, 0x82])), utf8.write(new Uint8Array([0xac, 0xe2])), utf8.end(), base64.write(Buffer.from("abcd")), base64.end(), thrown(() => new StringDecoder("nope")) !== "gave"]`,
  timers: `const timers = require("timers"), { setTimeout: sleep, setImmediate: soon, setInterval: every } = require("timers/promises"), ticks = [];
    for await (const tick of every(1, "t")) if (ticks.push(tick) === 2) break;
    const control = new AbortController(), waiting = sleep(60_000, 0, { signal: control.signal }).catch((error) => [error.name, error.code, error.cause]); control.abort("why");
    return [timers.setTimeout === setTimeout, await sleep(1, "v"), await soon("w"), ticks, await waiting]`,
};

const UNPATCHED_SNIPPETS = {
  assert: `const assert = require("assert"), strict = require("assert/strict");
    const failure = (act) => { try { act(); return "passed" } catch (error) { return [error.name, error.code, error.operator, error instanceof assert.AssertionError] } };
    return [() => assert(1), () => assert.ok(0), () => assert.equal(1, "1"), () => strict.equal(1, "1"), () => assert.deepEqual({ a: [1] }, { a: ["1"] }), () => strict.deepEqual({ a: [1] }, { a: [2] }),
      () => assert.throws(() => { throw new RangeError("far") }, /far/), () => assert.match("a", /b/), () => strict.deepEqual(new URL("http://a"), new URL("http://b"))].map(failure).concat(await rejected(assert.rejects(async () => {})))`,
};

testSameAsNode(harness, SNIPPETS);
testSameAsNode(harness, UNPATCHED_SNIPPETS, { patched: false });

test("a failed assertion is on the author's line, and shows the difference", async () => {
  const code = `import assert from "node:assert/strict";\nassert.deepEqual({ total: 1 }, { total: 2 });`;
  const { error } = await harness.run({ profile: "tool", code });
  expect(error).toMatchObject({ name: "AssertionError", line: 2, message: expect.stringContaining("total: 2") });
});

test("a stream's error that nobody handles ends the run", async () => {
  const code = `import { Readable } from "node:stream"; import { setTimeout } from "node:timers/promises";
    new Readable().destroy(new Error("broken")); await setTimeout(5000)`;
  expect((await harness.run({ profile: "tool", code })).error).toMatchObject({ message: "broken" });
});
