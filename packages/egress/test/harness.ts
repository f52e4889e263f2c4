// Servers on loopback, and an Egress that knows of no name server but ours.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { FetchRequest } from "@fnq/engine";
import type { Limits } from "@fnq/protocol";
import { readSettings } from "@fnq/settings";
import { onTestFinished } from "vitest";
import { Egress, RunNetwork } from "../src/index.ts";
import { NameResolver } from "../src/name-resolver.ts";

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "fnq-egress-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Gives its port. */
export async function listen(server: Pick<Server, "listen" | "close" | "closeAllConnections">): Promise<number> {
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const listening = server.listen(0, "127.0.0.1");
  await once(listening, "listening");
  return (listening.address() as AddressInfo).port;
}

export interface Names {
  resolver: NameResolver;
  /** The name in each query for an IPv4 address. */
  asked: string[];
}

/** A name server that knows `zone`. It never answers for a name that starts with "silent", nor for a known one's IPv6. */
export async function startNames(zone: Record<string, string> = {}, resolvConf = "", hosts = ""): Promise<Names> {
  const asked: string[] = [];
  const server = createSocket("udp4", (query, { address, port }) => {
    const labels: string[] = [];
    let at = 12;
    for (let size; (size = query[at++] ?? 0); at += size) labels.push(query.toString("latin1", at, at + size));
    const name = labels.join(".").toLowerCase();
    const isV4 = query.readUInt16BE(at) === 1;
    if (isV4) asked.push(name);
    const found = zone[name]?.split(".").map(Number);
    if (name.startsWith("silent") || (found && !isV4)) return;
    const header = [0x81, found ? 0x80 : 0x83, 0, 1, 0, found ? 1 : 0, 0, 0, 0, 0];
    const answer = found ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, ...found] : [];
    const reply = [...query.subarray(0, 2), ...header, ...query.subarray(12, at + 4), ...answer];
    server.send(Buffer.from(reply), port, address);
  });
  onTestFinished(() => void server.close());
  await once(server.bind(0, "127.0.0.1"), "listening");

  const folder = temporaryFolder();
  const files = { hostsFile: join(folder, "hosts"), resolvConf: join(folder, "resolv.conf") };
  writeFileSync(files.hostsFile, hosts);
  writeFileSync(files.resolvConf, resolvConf);
  return { asked, resolver: new NameResolver({ ...files, servers: [`127.0.0.1:${server.address().port}`] }) };
}

export async function startEgress(environment: Record<string, string>, names?: Names): Promise<Egress> {
  const settings = readSettings({ EGRESS_ALLOWLIST: "127.0.0.1", ...environment });
  const egress = new Egress(settings, {}, (names ?? (await startNames())).resolver);
  onTestFinished(() => egress.close());
  return egress;
}

/** What a run's guest would do. */
export class TestRun {
  readonly network: RunNetwork;
  #lastId = 0;

  constructor(egress: Egress, tenant = "", limits?: Limits) {
    const hooks = { holdsSecret: () => false, beginCall: () => () => {}, beforeCallOut: async () => {} };
    this.network = new RunNetwork(egress, { tenant, limits, apis: {}, ...hooks });
    onTestFinished(() => this.network.close(0));
  }

  /** Leaves the body unread. */
  start(url: string, more?: Partial<FetchRequest>): ReturnType<RunNetwork["start"]> {
    return this.network.start(++this.#lastId, { url, method: "GET", headers: [], redirect: "follow", ...more });
  }

  /** The body, or the error's message. */
  async text(url: string, more?: Partial<FetchRequest>): Promise<string> {
    const id = this.#lastId + 1;
    try {
      let chunk = (await this.start(url, more)).first ?? (await this.network.read(id));
      const parts = [chunk.bytes];
      while (!chunk.last) parts.push((chunk = await this.network.read(id)).bytes);
      return Buffer.concat(parts).toString();
    } catch (error) {
      return (error as Error).message;
    }
  }
}
