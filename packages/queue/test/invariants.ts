// What must be true of a partition's keys after any script: every counter and index agrees with the records.
import { SLICE_ITEMS } from "@fnq/engine";
import { expect } from "vitest";
import { pairsOf } from "../../../test/harness/redis-dump.ts";
import { isSlice, UUID_CHARS } from "../src/slices.ts";

export const FINAL = ["succeeded", "failed", "cancelled"];

/** A dump of one partition, whose keys are named without their prefix. */
export class Stored {
  constructor(dump, prefix) {
    const own = Object.entries(dump).filter(([key]) => key.startsWith(prefix));
    this.keys = new Map(own.map(([key, value]) => [key.slice(prefix.length), value]));
  }

  named(start) {
    return [...this.keys.keys()].filter((name) => name.startsWith(start));
  }

  ttlMs(name) {
    return this.keys.get(name).ttlMs;
  }

  /** A hash, or a sorted set as its scores by member. */
  hash(name) {
    return Object.fromEntries(pairsOf(this.keys.get(name)?.items));
  }

  counters(name) {
    return new Proxy(this.hash(name), { get: (fields, field) => Number(fields[field] ?? 0) });
  }

  /** The members of all the hashes or sorted sets whose names start so. */
  members(start) {
    return this.named(start)
      .flatMap((name) => Object.keys(this.hash(name)))
      .sort();
  }

  /** A run's record, or what its slice says of it. */
  run(id) {
    const isSingle = id.length === UUID_CHARS;
    const index = isSingle ? parseInt(id.slice(-2), 16) : Number(id.slice(37));
    const sliceId = isSingle ? `${id.slice(0, -2)}00+` : `${id.slice(0, 37)}${index - (index % SLICE_ITEMS)}+`;
    const [own, slice] = [this.hash(`run:${id}`), this.hash(`run:${sliceId}`)];
    const range = JSON.parse(slice.outcome ?? "[]")[index % SLICE_ITEMS];
    const outcome = range
      ? this.keys.get(`value:${sliceId}:outcome`).items[0].slice(range[0], range[1] + 1)
      : undefined;
    const isInSlice = slice.state === "succeeded" ? outcome !== undefined : slice.state !== undefined;
    expect(isInSlice && own.state !== undefined).toBe(false);
    return isInSlice ? { state: slice.state, outcome } : own;
  }

  records(kind) {
    return this.named(`${kind}:`).map((name) => ({ id: name.slice(kind.length + 1), ...this.hash(name) }));
  }
}

const sum = (list, valueOf) => list.reduce((total, item) => total + Number(valueOf(item) ?? 0), 0);
const idsOf = (runs) => runs.map(({ id }) => id).sort();
const countRuns = (records) => sum(records, ({ id, runs = SLICE_ITEMS }) => (isSlice(id) ? runs : 1));
const inState = (runs, ...states) => runs.filter(({ state }) => states.includes(state));

function expectCountsOf(counters, runs) {
  expect([counters.slots, counters.waiting, counters.holding]).toEqual([
    inState(runs, "dispatched", "running").length,
    countRuns(inState(runs, "waiting")),
    sum(runs, ({ holding }) => holding),
  ]);
}

function expectLines(stored, open) {
  const [totals, tenants] = [stored.counters("totals"), stored.records("tenant")];
  expect(stored.members("waiting:")).toEqual(idsOf(inState(open, "waiting")));
  expect(stored.members("leases:")).toEqual(idsOf(inState(open, "running")));
  expect(Object.keys(stored.hash("due"))).toEqual(
    expect.arrayContaining(idsOf(inState(open, "waiting", "dispatched"))),
  );
  expect([totals.open, totals.slots, totals.running, totals.capacity, totals.readyTenants]).toEqual([
    countRuns(open),
    inState(open, "dispatched", "running").length,
    inState(open, "running").length,
    sum(stored.records("worker"), ({ capacity }) => capacity),
    stored.members("backlog").length,
  ]);
  for (const { id } of tenants)
    expectCountsOf(
      stored.counters(`tenant:${id}`),
      open.filter(({ tenant }) => tenant === id),
    );

  const lines = Map.groupBy(open, ({ tenant, line }) => `${tenant} ${line}`);
  expect(idsOf(stored.records("line"))).toEqual([...lines.keys()].sort());
  const paused = stored.members("paused");
  for (const [id, runs] of lines) {
    const [line, tenant] = [stored.counters(`line:${id}`), stored.counters(`tenant:${runs[0].tenant}`)];
    expectCountsOf(line, runs);
    const isLimited = ({ concurrency, slots }) => concurrency > 0 && slots >= concurrency;
    const hasReason = isLimited(line) || isLimited(tenant) || paused.includes(id) || paused.includes(runs[0].tenant);
    // No run waits without a reason while a shared slot is free.
    if (line.waiting > 0 && !hasReason) {
      expect(stored.members("backlog")).toContain(runs[0].tenant);
      expect(totals.slots).toBeGreaterThanOrEqual(
        Math.min(totals.capacity - Math.ceil(totals.reserve), totals.prefetch),
      );
    }
  }
}

function expectBytes(stored, open) {
  const [totals, tenants] = [stored.counters("totals"), stored.records("tenant")];
  const expiring = (counter) =>
    sum(Object.entries(stored.hash("expiring")), ([note, bytes]) => note.includes(` ${counter} `) && bytes);
  const openBatches = stored.records("batch").filter((batch) => batch.open > 0);
  expect([totals.bytes, totals.pinned, totals.overdraft, totals.received]).toEqual([
    sum([...open, ...openBatches], ({ bytes }) => bytes) +
      sum(open, ({ eventBytes }) => eventBytes) +
      expiring("bytes"),
    sum(stored.records("workflow"), ({ bytes }) => bytes) + expiring("pinned"),
    expiring("overdraft"),
    sum(stored.members("received:"), (member) => member.split(" ")[2]),
  ]);
  for (const counter of ["bytes", "pinned", "overdraft", "received", "heldBack"])
    expect(sum(tenants, (tenant) => tenant[counter])).toBe(totals[counter]);
  expect(sum(Object.values(stored.hash("history-sizes:succeeded")), Number)).toBe(totals.succeededBytes);
  expect([...new Set(stored.members("history:"))]).toEqual(stored.members("summaries"));

  // A large part of a request is kept for exactly as long as a run needs it.
  const needed = [...open, ...openBatches].flatMap((record) =>
    ["spec", "input", "sealed"].flatMap((part) => (record[part]?.[0] === "@" ? [`value:${record.id}:${part}`] : [])),
  );
  expect(
    stored
      .named("value:")
      .filter((name) => /:(?:spec|input|sealed)$/.test(name))
      .sort(),
  ).toEqual(needed.sort());
}

export function expectConsistent(stored) {
  const runs = stored.records("run");
  const open = runs.filter(({ state }) => !FINAL.includes(state));
  expect(idsOf(runs.filter(({ spec }) => spec))).toEqual(idsOf(open));
  expect(idsOf(open)).toEqual(expect.arrayContaining(stored.named("answers:").map((name) => name.slice(8))));
  for (const { id, total, open: unfinished, succeeded = 0, failed = 0, cancelled = 0, running = 0 } of stored.records(
    "batch",
  )) {
    const items = open.filter((run) => run.id.startsWith(id));
    expect([unfinished, running, total].map(Number)).toEqual([
      countRuns(items),
      inState(items, "running").length,
      sum([unfinished, succeeded, failed, cancelled], Number),
    ]);
  }
  expectLines(stored, open);
  expectBytes(stored, open);
}
