import type { Binding } from "@fnq/engine";
import type { Program, Segment, Span } from "./compilation.ts";

interface Edit extends Span {
  text: string;
}

const LINE_BREAKS = /\r\n?|[\n\u2028\u2029]/g;

/** Collects edits to an author's code, and the bindings that the edited code reads. */
export class Rewrite {
  /** A name for the program's runtime that the author's code does not use. */
  readonly runtime: string;
  readonly #code: string;
  readonly #edits: Edit[] = [];
  readonly #bindings: Binding[] = [];
  readonly #labels: string[] = [];
  readonly #slots = new Map<string, number>();

  constructor(code: string) {
    this.#code = code;
    const taken = new Set(code.match(/(?<=_fnq)\d+/g));
    let suffix = 0;
    while (taken.has(String(suffix))) suffix++;
    this.runtime = `_fnq${suffix}`;
  }

  /** The index of a binding in the runtime's array. */
  bind(binding: Binding, label: string): number {
    const key = JSON.stringify(binding);
    let slot = this.#slots.get(key);
    if (slot === undefined) {
      slot = this.#bindings.push(binding) - 1;
      this.#labels.push(label);
      this.#slots.set(key, slot);
    }
    return slot;
  }

  /** Replaces a range. Its line breaks are kept, so that every line keeps its number. */
  replace({ start, end }: Span, text: string): void {
    const breaks = this.#code.slice(start, end).match(LINE_BREAKS)?.length ?? 0;
    this.splice({ start, end }, text + "\n".repeat(breaks));
  }

  /** Replaces a range together with its line breaks. */
  splice({ start, end }: Span, text: string): void {
    this.#edits.push({ start, end, text });
  }

  insert(at: number, text: string): void {
    this.#edits.push({ start: at, end: at, text });
  }

  /** Applies the edits. One that lies inside a replaced range goes with that range. */
  finish(prologue: string, epilogue: string): Program {
    const insertsFirst = (edit: Edit): number => (edit.start === edit.end ? Infinity : edit.end);
    const edits = [{ start: 0, end: 0, text: prologue }, ...this.#edits].sort(
      (a, b) => a.start - b.start || insertsFirst(b) - insertsFirst(a) || 0,
    );
    const segments: Segment[] = [];
    let source = "";
    let copiedTo = 0;
    for (const { start, end, text } of edits) {
      if (start < copiedTo) continue;
      source += this.#code.slice(copiedTo, start);
      segments.push({ start: source.length, end: source.length + text.length, originalStart: start, originalEnd: end });
      source += text;
      copiedTo = end;
    }
    source += this.#code.slice(copiedTo) + epilogue;
    return { source, bindings: this.#bindings, labels: this.#labels, segments };
  }
}

/** Where an offset in an edited text was before the edits. All of an edit maps to its start. */
export function originalOffset(segments: Segment[] | undefined, offset: number): number {
  const segment = segments?.findLast(({ start }) => start <= offset);
  if (!segment) return offset;
  return offset < segment.end ? segment.originalStart : segment.originalEnd + offset - segment.end;
}
