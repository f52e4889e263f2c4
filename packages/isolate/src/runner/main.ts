// The entry point of a runner process.
import { constants, getPriority, setPriority } from "node:os";
import type { FromRunner, RunnerConfig, ToRunner } from "../messages.ts";
import { Runner } from "./runner.ts";

// A terminal or a service manager signals every process. It is the worker that decides when its runners end.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});

// When cores are short the worker goes first, as every tenant's runs pass through it. Later threads inherit this.
setPriority(Math.min(getPriority() + 5, constants.priority.PRIORITY_LOW));

/** An ordinary exit would wait for every isolate's thread. */
const die = (): void => void process.kill(process.pid, "SIGKILL");

const send = (messages: FromRunner[]): void =>
  void process.send?.(messages, undefined, undefined, (error) => error && die());

process.once("message", (config: RunnerConfig) => {
  const runner = new Runner(config, send, () => {
    process.send?.([{ type: "out-of-memory" } satisfies FromRunner], undefined, undefined, die);
  });
  process.on("message", (messages: ToRunner[]) => messages.forEach((message) => runner.receive(message)));
  send([{ type: "ready" }]);
});
process.on("disconnect", die);
if (!process.connected) die();
