import type { Settings } from "@fnq/protocol";
import { type Logger, pino } from "pino";

/** JSON lines on stdout, or readable ones when that is a terminal. */
export async function createLogger({ LOG_LEVEL }: Settings): Promise<Logger> {
  const options = {
    level: LOG_LEVEL,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level: string) => ({ level }) },
  };
  if (!process.stdout.isTTY) return pino(options);
  const { default: pretty } = await import("pino-pretty");
  return pino(options, pretty({ sync: true, singleLine: true, ignore: "pid,hostname" }));
}
