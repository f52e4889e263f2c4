// How the page words numbers, times and states.
import type { RunStatus } from "@fnq/protocol";

export const STATUS_LABELS = {
  idle: "Not run yet",
  sending: "Sending",
  loading: "Loading",
  queued: "Queued",
  running: "Running",
  cancelling: "Cancelling",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
  trouble: "No outcome",
} satisfies Record<RunStatus, string> & Record<string, string>;

export type ShownStatus = keyof typeof STATUS_LABELS;

/** An error's text is the author's to choose, and the DOM is slow with a great deal of it. */
export const clipped = (text = "", longest = 4000): string =>
  text.length > longest ? `${text.slice(0, longest)}…` : text;

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${ms.toFixed(ms < 100 ? 1 : 0)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(2)} s`;
  return ms < 7_200_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

const DAY_AND_TIME = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** In the reader's time zone. */
export const moment = (iso: string): string => DAY_AND_TIME.format(new Date(iso));
