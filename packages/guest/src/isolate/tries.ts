// Tries runs in a frozen context. A try shows nothing until it has succeeded, so the runner can forget one that has not.
import { SMALL_OUTCOME_BYTES } from "@fnq/engine";
import { type GuestEngine, type GuestPayload, GuestRun, type ProgramFactory } from "../run/guest-run.ts";
import { Promise } from "../run/primordials.ts";
import type { Success, ThreadClock } from "./channel.ts";
import { begin, current, post } from "./host.ts";

let engine: GuestEngine;
/** It stays in this module. In the author's hands it would be a precise timer, and a way to make contexts. */
let clock: ThreadClock;
/** What the present run has logged, and its result once it has one. */
let log = "";
let success: { json: string | undefined } | undefined;

export function setUpTries(given: GuestEngine, givenClock: ThreadClock): void {
  clock = givenClock;
  engine = { ...given, log: (text) => void (log += text), succeed: (json) => void (success = { json }), fail() {} };
}

/**
 * Agent code has promises, and their handlers could outlive their run and write to the next one's log. V8 runs them all
 * before it takes the runner's next message, so the runner sends one for each run, to mark its end.
 */
const nextMessage = (): Promise<void> => new Promise((resolve) => (current().onWake = resolve));

/**
 * Does several runs of one program, each with its own last layer of inputs. Getting a thread into an isolate costs more
 * than most runs do, so they share that. A run that takes long or gives much is the last, so that the others do not wait.
 */
export async function tryEach(
  program: ProgramFactory,
  shared: GuestPayload,
  layers: string[],
  withinMs: number,
): Promise<void> {
  const tried: (Success | null)[] = [];
  const elapsedMs = (): number => Number(clock.cpuTime) / 1e6;
  let now = elapsedMs();
  const lastStart = now + withinMs;
  for (const layer of layers) {
    const run = new GuestRun({ ...shared, inputs: [...shared.inputs, layer] }, engine);
    begin(run, tried.length);
    const settled = run.start(program);
    await (shared.isAgent ? nextMessage() : settled);
    const startedAt = now;
    now = elapsedMs();
    const chars = log.length + (success?.json?.length ?? 0);
    tried.push(success ? [now - startedAt, log, success.json] : null);
    [log, success] = ["", undefined];
    if (now > lastStart || chars > SMALL_OUTCOME_BYTES) break;
  }
  post("tried", tried);
}
