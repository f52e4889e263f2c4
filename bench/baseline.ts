// The usual way to run a Function block: a new isolate for each run, in one child process for each core,
// behind a bare HTTP server. It has no queue, no validation and no limits, so it flatters itself.
import { fork } from "node:child_process";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { availableParallelism } from "node:os";

interface Request {
  code: string;
  params?: object;
  env?: object;
}

const BOOTSTRAP = `
  globalThis.console = { log: (...args) => log(args.map((a) => (typeof a === "object" ? JSON.stringify(a) : a)).join(" ")) };
  globalThis.fetch = (url, init) => hostFetch.apply(undefined, [url, JSON.stringify(init)], { result: { promise: true } });`;

async function executeRuns(): Promise<void> {
  const { default: ivm } = await import("isolated-vm");
  async function execute({ code, params = {}, env = {} }: Request): Promise<object> {
    const isolate = new ivm.Isolate({ memoryLimit: 128 });
    let stdout = "";
    try {
      const context = await isolate.createContext();
      await context.global.set("log", new ivm.Callback((line: string) => void (stdout += `${line}\n`)));
      await context.global.set("hostFetch", new ivm.Reference(() => Promise.reject(new Error("no network"))));
      await context.global.set("params", params, { copy: true });
      await context.global.set("environmentVariables", env, { copy: true });
      await (await isolate.compileScript(BOOTSTRAP)).run(context);
      const script = await isolate.compileScript(`(async () => JSON.stringify(await (async () => {${code}\n})()))()`);
      const result: unknown = JSON.parse((await script.run(context, { timeout: 30_000, promise: true })) as string);
      return { status: "succeeded", result, stdout };
    } catch (error) {
      return { status: "failed", error: (error as Error).message, stdout };
    } finally {
      isolate.dispose();
    }
  }
  process.on("message", async ({ id, request }: { id: number; request: Request }) =>
    process.send?.({ id, run: await execute(request) }),
  );
}

function serve(): void {
  const children = Array.from({ length: availableParallelism() }, () => {
    const child = fork(import.meta.filename, ["child"], { execArgv: ["--no-node-snapshot"] });
    const waiting = new Map<number, ServerResponse>();
    child.on("message", ({ id, run }: { id: number; run: object }) => {
      waiting.get(id)?.end(JSON.stringify(run));
      waiting.delete(id);
    });
    return { child, waiting };
  });
  let lastId = 0;
  const server = createServer((request, response) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => {
      const idlest = children.reduce((a, b) => (b.waiting.size < a.waiting.size ? b : a));
      idlest.waiting.set(++lastId, response);
      idlest.child.send({ id: lastId, request: JSON.parse(Buffer.concat(chunks).toString()) as Request });
    });
  });
  server.listen(0, "127.0.0.1", () => process.send?.((server.address() as AddressInfo).port));
}

process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
if (process.argv[2] === "child") await executeRuns();
else serve();
