// Answers the real E2B SDK on loopback. Each sandbox is a folder, and its commands really run, under bubblewrap.
// It keeps the traits of E2B's server (e2b-dev/infra) that could hurt a run:
// - The whole request of every call is logged, apart from the events of a stream.
// - A sandbox runs services that let anyone in, as its sshd does.
// - No private address can be reached, whatever the rules say, so nothing on this machine can.
// - The `base` template has 512 MB, which is reported here but not enforced.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll } from "vitest";
import { ROOT } from "../src/e2b/e2b-server.ts";
import { mountArguments, SANDBOX_PATH, systemOf } from "../src/local/bubblewrap.ts";
import { findToolchain, type Toolchain } from "../src/local/toolchain.ts";

/** Where a sandbox's own services listen. */
export const SERVICES = { port: 2222, socket: "/run/sshd.sock" };
export const API_KEY = "e2b_0123456789abcdef0123456789abcdef01234567";
const PAGE_SIZE = 2;

export interface Machine {
  id: string;
  metadata: Record<string, string>;
  startedAt: Date;
  endAt: Date;
  network?: unknown;
  alive: boolean;
  commands: Map<number, ChildProcessWithoutNullStreams>;
}

function answer(response: ServerResponse, status: number, body?: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** One message of a Connect stream. */
function envelope(message: object, flags = 0): Buffer {
  const json = Buffer.from(JSON.stringify(message));
  const head = Buffer.from([flags, 0, 0, 0, 0]);
  head.writeUInt32BE(json.length, 1);
  return Buffer.concat([head, json]);
}

function* messagesIn(stream: Buffer) {
  for (let at = 0; at < stream.length; at += 5 + stream.readUInt32BE(at + 1)) {
    yield JSON.parse(stream.toString("utf8", at + 5, at + 5 + stream.readUInt32BE(at + 1)));
  }
}

async function writeInput(command: ChildProcessWithoutNullStreams, { stdin }: { stdin: string }): Promise<Buffer> {
  const bytes = Buffer.from(stdin, "base64");
  await new Promise((written) => command.stdin.write(bytes, written));
  return bytes;
}

/** Opens the services, and runs its arguments as a command. */
const BOOT = `import os, socket, subprocess, sys
services = [socket.create_server(("", ${SERVICES.port})), socket.create_server("${SERVICES.socket}", family=socket.AF_UNIX)]
os.chmod("${SERVICES.socket}", 0o777)
sys.exit(subprocess.call(sys.argv[1:]))`;

export class E2bStandIn {
  readonly machines: Machine[] = [];
  /** The statuses with which the next requests to create a sandbox are refused. */
  refusals: number[] = [];
  /** With this many alive, the next is refused. */
  cap = Infinity;
  memoryMb = 512;
  /** What E2B would have kept of the calls to its sandboxes, with input as the bytes that it encodes. */
  log = "";
  /** The template's programs, where they are not this machine's. */
  programs: Partial<Toolchain> = {};
  #tools: Promise<Toolchain> | undefined;
  readonly #folder: string;
  readonly #streams = new Map<ServerResponse, Machine>();
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error: Error) => answer(response, 500, { message: error.message }));
  });

  /** One that lasts for the test file. */
  static async use(): Promise<E2bStandIn> {
    const standIn = new E2bStandIn(await mkdtemp(join(tmpdir(), "fnq-e2b-")));
    // As in E2B, it is not on loopback. This address is one that is kept for examples.
    await writeFile(join(standIn.#folder, "resolv.conf"), "nameserver 192.0.2.53\n");
    await once(standIn.#server.listen(0, "127.0.0.1"), "listening");
    afterAll(async () => {
      standIn.reset();
      standIn.#server.close().closeAllConnections();
      await rm(standIn.#folder, { recursive: true, force: true });
    });
    return standIn;
  }

  constructor(folder: string) {
    this.#folder = folder;
  }

  get settings(): Record<string, string> {
    const url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    const addresses = { E2B_API_URL: url, E2B_SANDBOX_URL: url, E2B_DOMAIN: "e2b.invalid" };
    return { E2B_ENABLED: "true", E2B_API_KEY: API_KEY, E2B_CREATES_PER_SECOND: "100", ...addresses };
  }

  get alive(): Machine[] {
    return this.machines.filter(({ alive }) => alive);
  }

  add(metadata: Machine["metadata"], expiryMs: number, ageMs = 0): Machine {
    const times = { startedAt: new Date(Date.now() - ageMs), endAt: new Date(Date.now() + expiryMs) };
    const machine = { id: crypto.randomUUID(), metadata, ...times, alive: true, commands: new Map() };
    this.machines.push(machine);
    return machine;
  }

  /** A machine that dies `silently` leaves its streams open, as a lost connection does. */
  kill(machine: Machine, silently = false): void {
    machine.alive = false;
    for (const [stream, owner] of this.#streams) if (owner === machine && !silently) stream.destroy();
    for (const command of machine.commands.values()) this.#end(command);
  }

  reset(): void {
    for (const machine of this.machines.splice(0)) this.kill(machine);
    this.refusals = [];
    this.cap = Infinity;
    this.memoryMb = 512;
    this.log = "";
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url ?? "", "http://stand-in");
    const body = await buffer(request);
    const id = request.headers["e2b-sandbox-id"];
    if (id === undefined) {
      if (request.headers["x-api-key"] !== API_KEY) return answer(response, 401, { code: 401, message: "Bad key" });
      return this.#serveApi(request.method ?? "", url, body.length > 0 ? JSON.parse(String(body)) : {}, response);
    }
    const machine = this.alive.find((each) => each.id === id);
    if (!machine) return answer(response, 502, { code: 502, message: "The sandbox was not found" });
    if (request.headers["x-access-token"] !== `token-${id}`) return answer(response, 401, { message: "Bad token" });
    if (url.pathname === "/health") return answer(response, 204);
    if (url.pathname === "/files") {
      const headers = { "content-type": request.headers["content-type"] ?? "" };
      return answer(response, 200, await this.#write(machine, await new Response(body, { headers }).formData()));
    }
    if (url.pathname.endsWith("/StreamInput")) return this.#streamInput(machine, body, response);
    this.log += String(body);
    if (url.pathname.endsWith("/Start")) return this.#start(machine, JSON.parse(String(body.subarray(5))), response);

    const { process: selector, input } = JSON.parse(String(body));
    const command = machine.commands.get(selector.pid);
    if (!command) return answer(response, 404, { code: "not_found", message: "No such process" });
    if (url.pathname.endsWith("/SendSignal")) this.#end(command);
    else this.log += await writeInput(command, input);
    answer(response, 200, {});
  }

  async #streamInput(machine: Machine, body: Buffer, response: ServerResponse): Promise<void> {
    const [{ start }, ...events] = messagesIn(body);
    const command = machine.commands.get(start.process.pid);
    response.writeHead(200, { "content-type": "application/connect+json" });
    if (!command) return void response.end(envelope({ error: { code: "not_found", message: "No such process" } }, 2));
    for (const { data } of events) if (data) await writeInput(command, data.input);
    response.end(Buffer.concat([envelope({}), envelope({}, 2)]));
  }

  #serveApi(method: string, url: URL, body: Record<string, never>, response: ServerResponse): void {
    if (url.pathname === "/v2/sandboxes" && method === "GET") return this.#list(url.searchParams, response);
    if (url.pathname === "/v2/sandboxes") {
      const refusal = this.refusals.shift() ?? (this.alive.length >= this.cap ? 429 : undefined);
      if (refusal) return answer(response, refusal, { code: refusal, message: "Refused by the stand-in" });
      const { id } = Object.assign(this.add(body.metadata ?? {}, Number(body.timeout) * 1000), {
        network: body.network,
      });
      return answer(response, 201, { sandboxID: id, envdVersion: "0.6.2", envdAccessToken: `token-${id}` });
    }
    const [, , id, action] = url.pathname.split("/");
    const machine = this.alive.find((each) => each.id === id);
    if (!machine) return answer(response, 404, { code: 404, message: "No such sandbox" });
    if (method === "GET") return answer(response, 200, { sandboxID: id, memoryMB: this.memoryMb });
    if (action === "timeout") machine.endAt = new Date(Date.now() + Number(body.timeout) * 1000);
    else this.kill(machine);
    answer(response, 204);
  }

  #list(query: URLSearchParams, response: ServerResponse): void {
    const wanted = [...new URLSearchParams(query.get("metadata") ?? "")];
    const found = this.alive.filter(({ metadata }) => wanted.every(([key, value]) => metadata[key] === value));
    const from = Number(query.get("nextToken"));
    if (from + PAGE_SIZE < found.length) response.setHeader("x-next-token", from + PAGE_SIZE);
    const page = found.slice(from, from + PAGE_SIZE);
    const described = page.map(({ id, metadata, startedAt, endAt }) => ({ sandboxID: id, metadata, startedAt, endAt }));
    answer(response, 200, described);
  }

  async #write({ id }: Machine, form: FormData): Promise<object[]> {
    const written = [];
    for (const file of form.getAll("file") as File[]) {
      const path = join(this.#folder, id, file.name.replace(ROOT, ""));
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, await file.bytes());
      written.push({ name: file.name, path: file.name, type: "file" });
    }
    return written;
  }

  /** As in E2B, the command has its machine's loopback and a disk that it can write to. */
  async #start(
    machine: Machine,
    { process: asked }: { process: { cmd: string; args: string[] } },
    response: ServerResponse,
  ) {
    const tools = await (this.#tools ??= findToolchain(process.env.LOCAL_SANDBOX_PYTHON));
    const { mounts, links } = systemOf({ ...tools, ...this.programs });
    const args = [
      // Otherwise bubblewrap closes these to other users.
      [ROOT, ...mounts.map(({ to }) => to), ...links.filter((_, at) => at % 3 === 2)].flatMap((path) => [
        "--dir",
        dirname(path),
      ]),
      [...mountArguments(mounts), ...links, "--bind", join(this.#folder, machine.id), ROOT],
      ["--bind", "/proc", "/proc", "--dev", "/dev", "--perms", "1777", "--dir", "/tmp"],
      ["--perms", "1777", "--dir", "/var/tmp", "--dir", "/run", "--unshare-net", "--die-with-parent"],
      ["--ro-bind", join(this.#folder, "resolv.conf"), "/etc/resolv.conf"],
      ["--", "python3", "-I", "-S", "-c", BOOT, asked.cmd, ...asked.args],
    ].flat();
    const command = spawn(tools.bubblewrap, args, { env: { PATH: SANDBOX_PATH }, cwd: "/" });
    const send = (event: object): void => void (machine.alive && response.write(envelope({ event })));
    machine.commands.set(Number(command.pid), command);
    this.#streams.set(response, machine);
    response.writeHead(200, { "content-type": "application/connect+json" });
    send({ start: { pid: command.pid } });
    command.stdin.on("error", () => {});
    for (const name of ["stdout", "stderr"] as const) {
      command[name].on("data", (data: Buffer) => send({ data: { [name]: data.toString("base64") } }));
    }
    command.on("close", (code) => {
      send({ end: { exitCode: code ?? -1, exited: code !== null, status: "ended" } });
      if (machine.alive) response.end(envelope({}, 2));
    });
  }

  /** A process that has changed its user no longer dies with its parent, so its stdin is closed too. */
  #end(command: ChildProcessWithoutNullStreams): void {
    command.kill("SIGKILL");
    command.stdin.destroy();
  }
}
