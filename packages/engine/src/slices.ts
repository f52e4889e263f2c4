// A slice is several runs of one program, which go through the queue and an engine together.
import type { EngineResult, ItemResult } from "./engine.ts";

/** The most runs in a slice. The queue stores a batch's in slices of just this many, as its lua/lib/keys.lua says too. */
export const SLICE_ITEMS = 32;

/**
 * A slice runs on one thread, and its callers all wait for its end. So one of single runs should take no longer than
 * this, or than a part of the time that such runs are waiting anyway.
 */
const SLICE = { ms: 4, partOfWait: 1 / 4 };
const CONTEXT_MS = 0.4;
/** A longer run would gain little. */
const QUICK_MS = 1;

/** How many single runs like this one make a good slice. */
export function sliceSize({ onlyComputed, reused, cpuMs }: EngineResult, queuedMs = 0): number {
  const fitting = Math.max(SLICE.ms, queuedMs * SLICE.partOfWait) / (cpuMs + (reused ? 0 : CONTEXT_MS));
  return onlyComputed && cpuMs < QUICK_MS ? Math.min(Math.floor(fitting), SLICE_ITEMS) : 1;
}

/** The whole result of the item at a place in a slice. */
export function itemResult(slice: Partial<EngineResult>, item: ItemResult, place: number): EngineResult {
  const { warnings, warm, reused, onlyComputed } = slice;
  return { ...item, warnings, warm: warm || place > 0, reused, onlyComputed };
}
