// fnq beside Cloudflare's workerd, which is installed from npm into .tools/ the first time.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { ROOT } from "../../test/harness/fnq.ts";
import { freePort } from "../../test/harness/processes.ts";
import { drive } from "../load.ts";
import { compare, type Result, type Row, type Side, type Stage } from "../stage.ts";
import { bodies, request, TRANSFORM } from "../workloads.ts";

const PACKAGE = "workerd@1.20261229.1";
const MODES = [
  { path: "/cached", name: "workerd, a worker for each code", atLeast: 0.5 },
  { path: "/fresh", name: "workerd, a worker for each run", atLeast: 20 },
];

/** Resolves to its URL. It has an event loop for each core. */
async function startWorkerd(stage: Stage): Promise<string> {
  const folder = join(ROOT, ".tools", PACKAGE);
  const program = join(folder, "node_modules/workerd/bin/workerd");
  if (!existsSync(program)) execFileSync("npm", ["install", "--silent", "--prefix", folder, PACKAGE]);
  const address = `127.0.0.1:${await freePort()}`;
  const options = ["--experimental", "--multithreaded=on", "--control-fd=3", `--socket-addr=http=${address}`];
  const child = spawn(program, ["serve", join(import.meta.dirname, "../workerd/config.capnp"), ...options], {
    env: {},
    stdio: ["ignore", "ignore", "inherit", "pipe"],
  });
  stage.add(() => child.kill("SIGKILL"));
  // It says there when it listens.
  await once(child.stdio[3] as Readable, "data");
  return `http://${address}`;
}

export const workerd: Row = async (stage) => {
  const [fnq, baseline, peer] = await Promise.all([stage.fnq(), stage.baseline(), startWorkerd(stage)]);
  const side =
    (url: string, path?: string): Side =>
    (seconds) =>
      drive({ url, path, callers: 128, body: bodies(request(TRANSFORM)), seconds });
  const results: Result[] = [];
  for (const { path, name, atLeast } of MODES) {
    const againstPeer = await compare(side(fnq.url), side(peer, path));
    results.push({ label: `fnq against ${name}`, ...againstPeer, unit: "x", target: { atLeast } });
    results.push({ label: name, ...(await compare(side(peer, path), side(baseline))), unit: "x", bar: "peer" });
  }
  return results;
};
