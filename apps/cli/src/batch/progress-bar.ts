import { paint } from "../function/report.ts";
import type { BatchProgress } from "./plan.ts";

const REDRAW_MS = 100;
const WIDEST_BAR = 30;

/** The last line of a terminal, below whatever the command prints. Where stderr is no terminal, it shows nothing. */
export class ProgressBar {
  progress: BatchProgress = { finished: 0, failed: 0 };
  readonly #total: number;
  readonly #startedAt = performance.now();
  readonly #timer: NodeJS.Timeout | undefined;
  #isDrawn = false;

  constructor(total: number) {
    this.#total = total;
    if (process.stderr.isTTY) this.#timer = setInterval(() => this.#draw(), REDRAW_MS).unref();
  }

  /** Call this before printing. The bar comes back by itself. */
  erase(): void {
    if (!this.#isDrawn) return;
    this.#isDrawn = false;
    process.stderr.cursorTo(0);
    process.stderr.clearLine(1);
  }

  close(): void {
    clearInterval(this.#timer);
    this.erase();
  }

  #draw(): void {
    const { finished, failed } = this.progress;
    const secondsLeft = ((performance.now() - this.#startedAt) / 1000 / finished) * (this.#total - finished);
    const notes = [
      `${finished}/${this.#total}`,
      ...(failed > 0 ? [`${failed} failed`] : []),
      ...(finished > 0 ? [`${Math.ceil(secondsLeft)} s left`] : []),
    ];
    // A line that wrapped could not be erased.
    const room = (process.stderr.columns || 80) - 2;
    const text = notes.join(", ").slice(0, room);
    const width = Math.min(room - text.length, WIDEST_BAR);
    const filled = Math.floor((width * finished) / this.#total);
    this.erase();
    process.stderr.write(`${paint("cyan", "█".repeat(filled))}${paint("dim", "░".repeat(width - filled))} ${text}`);
    this.#isDrawn = true;
  }
}
