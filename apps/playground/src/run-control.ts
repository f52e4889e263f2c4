import type { Fnq, RunRequest } from "@fnq/client";
import { find } from "./dom.ts";
import type { CodeEditor } from "./editor/code-editor.ts";
import type { OutcomeView } from "./outcome-view.ts";
import { explain } from "./trouble.ts";

const QUEUE_POLL_MS = 300;

/** Takes one run at a time from the Run button to its outcome. */
export class RunControl {
  readonly #editor: CodeEditor;
  readonly #outcome: OutcomeView;
  readonly #client: () => Fnq;
  /** Present while there is a run. */
  #askToCancel: (() => void) | undefined;

  constructor(editor: CodeEditor, outcome: OutcomeView, client: () => Fnq) {
    this.#editor = editor;
    this.#outcome = outcome;
    this.#client = client;
  }

  get busy(): boolean {
    return this.#askToCancel !== undefined;
  }

  cancel(): void {
    this.#askToCancel?.();
  }

  async run(request: RunRequest): Promise<void> {
    if (this.busy) return;
    this.#editor.markFailure(undefined);
    this.#outcome.reset("queued");
    // A promise, because the author may cancel before the run has an id.
    const cancelled = new Promise<void>((resolve) => this.#setBusy(resolve));
    const over = new AbortController();
    try {
      const fnq = this.#client();
      // A key would keep the outcome for a day, and the author can press Run again.
      const { id } = await fnq.submit(request, { idempotencyKey: false });
      cancelled.then(() => fnq.cancel(id)).catch((error: unknown) => over.abort(error));
      this.#noticeStart(fnq, id, over.signal).catch(() => {});
      await this.#follow(fnq, id, request.code, over.signal);
    } catch (error) {
      this.#outcome.showTrouble(explain(error));
    } finally {
      over.abort();
      this.#setBusy(undefined);
    }
  }

  async #follow(fnq: Fnq, id: string, code: string, signal: AbortSignal): Promise<void> {
    for await (const event of fnq.stream(id, { signal })) {
      if (event.type === "log") this.#outcome.addLog(event.text);
      else if (event.type === "yield") this.#outcome.addYield(event.value);
      else {
        this.#outcome.finish(event.run);
        const { line, column } = event.run.error ?? {};
        if (line !== undefined && code === this.#editor.text) this.#editor.markFailure({ line, column });
      }
    }
  }

  /** No event says that a run has started. If asking fails, so does the stream, which reports it. */
  async #noticeStart(fnq: Fnq, id: string, signal: AbortSignal): Promise<void> {
    for (let status = "queued"; status === "queued";) {
      await new Promise((resolve) => setTimeout(resolve, QUEUE_POLL_MS));
      ({ status } = await fnq.get(id, { signal }));
      if (status === "running" && !signal.aborted) this.#outcome.setStatus(status);
    }
  }

  /** The buttons are not `disabled`, which would take the keyboard's focus from the one just pressed. */
  #setBusy(askToCancel: (() => void) | undefined): void {
    this.#askToCancel = askToCancel;
    find("#run").ariaDisabled = String(this.busy);
    find("#cancel").ariaDisabled = String(!this.busy);
  }
}
