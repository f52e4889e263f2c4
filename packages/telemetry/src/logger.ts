import type { Settings } from "@fnq/settings";
import { type Logger, pino } from "pino";

/** pino would add an error's other fields too, and those of a Redis error hold the command: code, inputs and results. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { type: typeof error };
  const { name, message, code, stack } = error as NodeJS.ErrnoException;
  return { type: name, message, code, stack };
}

/** JSON lines on stdout, or readable ones when that is a terminal. */
export async function createLogger({ LOG_LEVEL }: Settings): Promise<Logger> {
  const options = {
    level: LOG_LEVEL,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level: string) => ({ level }) },
    serializers: { err: describeError },
  };
  if (!process.stdout.isTTY) return pino(options);
  const { default: pretty } = await import("pino-pretty");
  return pino(options, pretty({ sync: true, singleLine: true, ignore: "pid,hostname" }));
}
