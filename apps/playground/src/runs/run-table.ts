import type { RunSummary } from "@fnq/client";
import { find, make, withClass } from "../dom.ts";
import { clipped, duration, moment, STATUS_LABELS } from "../wording.ts";

const LONGEST_CELL = 300;

function textCell(text = ""): HTMLElement {
  const cell = make("td", clipped(text, LONGEST_CELL));
  cell.title = cell.textContent;
  return cell;
}

/** The table of finished runs, newest first. A run that is added twice has one row. */
export class RunTable {
  readonly #body = find("#run-rows tbody");
  readonly #ids = new Set<string>();
  readonly #onSelect: (run: RunSummary) => void;
  #selectedId: string | undefined;

  constructor(onSelect: (run: RunSummary) => void) {
    this.#onSelect = onSelect;
  }

  get size(): number {
    return this.#ids.size;
  }

  clear(): void {
    this.#ids.clear();
    this.#body.replaceChildren();
  }

  /** Both take runs newest first. */
  addOlder(runs: RunSummary[]): void {
    this.#body.append(...this.#rows(runs));
  }

  addNewer(runs: RunSummary[]): void {
    this.#body.prepend(...this.#rows(runs));
  }

  #rows(runs: RunSummary[]): HTMLElement[] {
    return runs.filter(({ id }) => !this.#ids.has(id) && this.#ids.add(id)).map((run) => this.#row(run));
  }

  #row(run: RunSummary): HTMLElement {
    const status = withClass("status", make("span", STATUS_LABELS[run.status]));
    status.dataset.status = run.status;
    const row = make(
      "tr",
      // The button is how the keyboard selects a row.
      make("td", make("button", moment(run.endedAt ?? run.createdAt))),
      make("td", status),
      ...[run.tenant, run.workflowId, run.name].map((label) => textCell(label)),
      make("td", duration(run.timings.runMs)),
      textCell(run.error?.message),
    );
    if (run.id === this.#selectedId) row.ariaCurrent = "true";
    row.onclick = () => {
      this.#body.querySelector("[aria-current]")?.removeAttribute("aria-current");
      row.ariaCurrent = "true";
      this.#selectedId = run.id;
      this.#onSelect(run);
    };
    return row;
  }
}
