import { Stop } from "@fnq/engine";

/** A stop that Ctrl-C or SIGTERM requests. */
export function stopOnSignal(): Stop {
  const stop = new Stop();
  // The handlers stay, as npm passes on a Ctrl-C that this process has already had.
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, () => stop.request({ code: "cancelled", message: "The run was cancelled." }));
  }
  return stop;
}
