// How runs reach the outside, under every provider. The servers are on loopback, and only the worker connects to them.
import { createHash } from "node:crypto";
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { type AddressInfo, createServer } from "node:net";
import { afterAll, describe, expect, test, vi } from "vitest";
import {
  begin,
  containing,
  type Environment,
  expectRun,
  failsWith,
  gives,
  python,
  redirect,
  SLEEPER,
  testHarness,
  useHarness,
  useServer,
} from "./harness.ts";

export async function useHosts() {
  const held = Promise.withResolvers<ServerResponse>();
  const [home, outside] = [await useServer({ "/go": redirect, "/hold": held.resolve }), await useServer()];
  const received: string[] = [];
  // As a database does, it speaks first. It then echoes.
  const echo = createServer({ allowHalfOpen: true }, (socket) => {
    socket.on("error", () => {}).write("hello\n");
    socket.once("data", (data) => received.push(String(data.subarray(0, 20)))).pipe(socket);
  });
  const accepted = { count: 0 };
  echo.on("connection", () => accepted.count++);
  const closed = createServer();
  const [echoPort, closedPort] = await Promise.all(
    [echo, closed].map(async (server) => {
      await once(server.listen(0, "127.0.0.1"), "listening");
      return (server.address() as AddressInfo).port;
    }),
  );
  closed.close();
  afterAll(() => void echo.close());
  return { home, outside, held: held.promise, accepted, received, echoPort, closedPort };
}

const urlopen = (url: string): string =>
  `import json, urllib.request\nreturn json.load(urllib.request.urlopen(${url}))`;
const denied = (list: string) => failsWith("runtime_error", { message: containing(`not allowed by ${list}`) });

export function describeNetwork(environment: Environment, hosts: Awaited<ReturnType<typeof useHosts>>): void {
  const { home, outside, held, accepted, received, echoPort, closedPort } = hosts;
  const settings = { ...environment, EGRESS_ALLOWLIST: `${home.host},localhost:${echoPort},127.0.0.1:${closedPort}` };
  const harness = useHarness(settings);
  const { run, result } = harness;
  const dial = `import socket\nlink = socket.create_connection(('localhost', ${echoPort}), 20)`;

  describe("HTTP clients", () => {
    test("urllib and fetch reach an allowed host without being told of the proxy", async () => {
      const echo = { method: "POST", url: "/echo?a=1", body: "x".repeat(300_000), headers: { host: home.host } };
      expect(await result(python(urlopen(`'${home.url}/echo?a=1', b'x' * 300_000`)))).toMatchObject(echo);
      const code = `require("os"); return (await fetch("${home.url}/echo?a=1", { method: "POST", body: "x".repeat(3e5) })).json()`;
      expect(await result({ code })).toMatchObject(echo);
    });

    test("a client that addresses the proxy itself, as axios does, is served and held to the list", async () => {
      const statusOf = (url: string) =>
        result({
          code: `const { hostname, port } = new URL(process.env.http_proxy);
            return new Promise((done) => require("http").get({ hostname, port, path: "${url}" }, (answer) => done(answer.statusCode)))`,
        });
      const urls = [home.url, outside.url, `https://${outside.host}`, `https://${home.host}`];
      // The last is allowed, but its server speaks no TLS.
      expect(await Promise.all(urls.map(statusOf))).toEqual([200, 403, 403, 502]);
    });

    test("a tunnel, as TLS uses, is held to the same list", async () => {
      const tunnel = (host: string) =>
        python(`import http.client, os
link = http.client.HTTPConnection(os.environ['https_proxy'].removeprefix('http://'))
link.set_tunnel('${host}')
link.request('GET', '/')
return link.getresponse().status`);
      expectRun(await run(tunnel(home.host)), gives(200));
      expectRun(await run(tunnel(outside.host)), denied("EGRESS_ALLOWLIST"));
    });

    test("a request that JavaScript does not wait for is still sent, and does not hold up its run", async () => {
      const code = `require("os"); fetch("${home.url}/hold").then(() => fetch("${home.url}/callback")); return 1`;
      expectRun(await run({ code }), gives(1));
      (await held).end();
      await harness.executor.settled();
      expect(home.seen).not.toContain("/callback");
    });
  });

  describe("clients that open their own sockets", () => {
    test.each([
      ["a Python socket", python(`${dial}\nreturn link.recv(5).decode()`)],
      [
        "asyncio",
        python(
          `import asyncio\nreader, _ = await asyncio.open_connection('127.0.0.1', ${echoPort})\nreturn (await reader.read(5)).decode()`,
        ),
      ],
      [
        "native code",
        python(`import ctypes, os, struct
libc = ctypes.CDLL(None)
link = libc.socket(2, 1, 0)
libc.connect(link, struct.pack('H', 2) + struct.pack('!H4B8x', ${echoPort}, 127, 0, 0, 1), 16)
return os.read(link, 5).decode()`),
      ],
      [
        "a child process",
        python(
          `import subprocess\nreturn subprocess.check_output(['bash', '-c', 'head -c5 </dev/tcp/127.0.0.1/${echoPort}'], text=True)`,
        ),
      ],
      [
        "a Node socket",
        {
          code: `for await (const data of require("net").connect(${echoPort}, "localhost")) return String(data).trim()`,
        },
      ],
    ])("%s reaches an allowed host", async (_, request) => {
      expect(await result(request)).toBe("hello");
    });

    test("many at once, through an agent of their own, each get their own answer", async () => {
      const code = `const http = require("http"), { json } = require("stream/consumers"), agent = new http.Agent();
        const get = (n) => new Promise((done, fail) => http.get("${home.url}/" + n, { agent }, done).on("error", fail));
        return Promise.all(Array.from({ length: 40 }, async (_, n) => (await json(await get(n))).url))`;
      expect(await result({ code })).toEqual(Array.from({ length: 40 }, (_, n) => `/${n}`));
    });

    test("far more than the window passes each way unchanged, and one side can end before the other", async () => {
      const code = `import hashlib, threading\n${dial}
threading.Thread(target=lambda: (link.sendall(bytes(range(251)) * 50_000), link.shutdown(socket.SHUT_WR))).start()
return hashlib.sha256(link.makefile('rb').read()[6:]).hexdigest()`;
      const sent = Buffer.alloc(251 * 50_000, Buffer.from(Array.from({ length: 251 }, (_, n) => n)));
      expect(await result(python(code))).toBe(createHash("sha256").update(sent).digest("hex"));
    });

    test("a run that reads nothing holds up its own connection, and no other run", async () => {
      const stuck = `${dial}\nlink.settimeout(1)\ntry:\n    for _ in range(400): link.sendall(bytes(1 << 20))\n    raise MemoryError\nexcept TimeoutError: pass`;
      const first = await begin(harness, python(`${stuck}\n${SLEEPER}`));
      expect(await result(python(`${dial}\nreturn link.recv(5).decode()`))).toBe("hello");
      expect((await first.cancel()).status).toBe("cancelled");
    });

    test("a client that calls connect again, to learn how it went, still has one connection", async () => {
      const code = `${dial}\nreturn [link.connect_ex(('127.0.0.1', ${echoPort})), link.recv(5).decode()]`;
      const before = accepted.count;
      expect([await result(python(code)), accepted.count - before]).toEqual([[0, "hello"], 1]);
    });

    test("past a session's connections, connect fails at once, and they are free when their runs end", async () => {
      const hoard = `import socket
links = []
try:
    while True: links.append(socket.create_connection(('localhost', ${echoPort})))
except OSError as error:
    print(len(links), error.errno)`;
      const roomy = testHarness({ ...settings, EGRESS_CONNECTIONS: "4096" });
      const hoarders = [];
      for (let n = 0; n < 5; n++) hoarders.push(await begin(roomy, python(`${hoard}\nimport time\ntime.sleep(600)`)));
      const printed = (await Promise.all(hoarders.map(({ cancel }) => cancel()))).map(({ stdout }) => stdout);
      expect(printed).toEqual([...Array(4).fill("128 24\n"), "0 24\n"]);
      await expect.poll(async () => (await roomy.run(python(dial))).status, { timeout: 5000 }).toBe("succeeded");
    });

    test("what is sent just before the function returns arrives", async () => {
      await result(python(`${dial}\nlink.sendall(b'last words')`));
      await expect.poll(() => received, { timeout: 5000 }).toContain("last words");
    });

    test("a refusal is the client's usual error, with its reason", async () => {
      const refused = `connect ECONNREFUSED 127.0.0.1:${closedPort}`;
      expectRun(
        await run(python(`import socket\nsocket.create_connection(('127.0.0.1', ${closedPort}))`)),
        failsWith("runtime_error", { name: "ConnectionRefusedError", message: containing(refused) }),
      );
      const caught = (url: string) =>
        result({ code: `require("os"); return fetch("${url}").catch(({ cause }) => [cause.code, cause.message])` });
      expect(await caught(`http://127.0.0.1:${closedPort}`)).toEqual(["ECONNREFUSED", refused]);
      expect(await caught(outside.url)).toEqual(["EGRESS_DENIED", containing("EGRESS_ALLOWLIST")]);
    });

    test("a name is judged as a name, and gets a placeholder in place of a lookup", async () => {
      // No entry is an address, so the worker refuses this name without resolving it.
      const { run } = testHarness({ ...environment, EGRESS_ALLOWLIST: `localhost:${echoPort}` });
      const code =
        "import socket\nprint(socket.gethostbyname('db.invalid'))\nsocket.create_connection(('DB.invalid', 5432))";
      const message = containing("db.invalid:5432 is not allowed");
      expectRun(await run(python(code)), failsWith("runtime_error", { message }, { stdout: "198.18.0.1\n" }));
    });
  });

  describe("the policy", () => {
    test("another host is out of reach: directly, by a redirect and by a raw socket", async () => {
      const egressDenied = vi.fn();
      const { run } = testHarness(settings, { egressDenied });
      for (const request of [
        python(urlopen(`'${outside.url}'`)),
        python(urlopen(`'${home.url}/go?to=${outside.url}'`)),
        python(`import socket\nsocket.create_connection(('127.0.0.1', ${new URL(outside.url).port}))`),
        { code: `require("os"); return (await fetch("${outside.url}")).json()` },
      ]) {
        egressDenied.mockClear();
        expectRun(await run(request), denied("EGRESS_ALLOWLIST"));
        expect(egressDenied).toHaveBeenCalled();
      }
      expect(outside.seen).toEqual([]);
    });

    test("a run is held to its own list, while one with a wider list is connected beside it", async () => {
      const wider = await begin(harness, python(`${dial}\n${SLEEPER}`));
      const limits = { egress: [home.host] };
      const direct = `import socket\nsocket.create_connection(('127.0.0.1', ${closedPort}))`;
      expectRun(await run(python(direct, { limits })), denied("limits.egress"));
      expectRun(await run(python(dial, { limits })), failsWith("runtime_error", { name: "ConnectionRefusedError" }));
      expectRun(await run(python(urlopen(`'${home.url}'`), { limits: { egress: [] } })), denied("limits.egress"));
      expect(await result(python(urlopen(`'${home.url}/'`), { limits }))).toMatchObject({ url: "/" });
      expect((await wider.cancel()).status).toBe("cancelled");
    });

    test("a run can reach its own server, and not that of a run beside it", async () => {
      const listen = `import socket\nserver = socket.create_server(('127.0.0.1', ${closedPort}))`;
      const connect = `import socket\nreturn socket.socket().connect_ex(('127.0.0.1', ${closedPort})) == 0`;
      const first = await begin(harness, python(`${listen}\n${SLEEPER}`));
      expect([await result(python(connect)), await result(python(`${listen}\n${connect}`))]).toEqual([false, true]);
      expect((await first.cancel()).status).toBe("cancelled");
    });
  });
}
