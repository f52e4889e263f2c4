// An IsolateEngine on its own, for tests that choose its first runner process.
import type { ChildProcess } from "node:child_process";
import { EventEmitter } from "node:events";
import { Budget } from "@fnq/budget";
import { Stop } from "@fnq/engine";
import { MiB } from "@fnq/protocol";
import { readSettings } from "@fnq/settings";
import { onTestFinished, vi } from "vitest";
import { IsolateEngine } from "../src/index.ts";

export function startEngine(firstRunner?: ChildProcess, environment = {}) {
  const ends = new EventEmitter();
  const memory = new Budget(4096 * MiB);
  const observer = { runnerEnded: ({ cause }) => ends.emit("end", cause), runnersUnconfined: vi.fn() };
  const settings = readSettings({ RUNNER_PROCESSES: "1", ...environment });
  const engine = new IsolateEngine(settings, memory, observer, firstRunner);
  onTestFinished(() => engine.close());

  /** A run that returns 1. */
  const run = (fields = {}, host = {}) =>
    engine.run(
      {
        tenant: "a",
        profile: "tool",
        source: "async () => () => 1",
        bindings: "[]",
        env: "{}",
        inputs: ["{}"],
        timeoutMs: 10_000,
        ...fields,
      },
      { stop: new Stop(), log() {}, request: async () => {}, mayRepeat: async () => true, ...host },
    );
  return { engine, memory, observer, ends, run };
}
