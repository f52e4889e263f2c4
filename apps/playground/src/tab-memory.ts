// A draft may hold secrets, so it outlives a reload but not its tab.
import type { Draft } from "./draft.ts";

const NAME = "fnq-playground-1";

export interface Remembered {
  draft: Draft;
  apiKey: string;
}

export function recall(): Remembered | undefined {
  try {
    return (JSON.parse(sessionStorage.getItem(NAME) ?? "null") as Remembered | null) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(state: Remembered): void {
  try {
    sessionStorage.setItem(NAME, JSON.stringify(state));
  } catch {
    // Storage is full or switched off, and the page works without it.
  }
}
