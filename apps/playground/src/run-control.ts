import { ConnectionError, RefusedError, type RunRequest } from "@fnq/client";
import { type Connection, explain, isConnectionTrouble } from "./connection.ts";
import { find } from "./dom.ts";
import type { CodeEditor } from "./editor/code-editor.ts";
import { followRun } from "./follow-run.ts";
import type { OutcomeView } from "./outcome-view.ts";

const CANCEL_TIMEOUT_MS = 5000;

/** Takes one run at a time from the Run button to its outcome. */
export class RunControl {
  /** The run that is shown, finished or not. */
  runId: string | undefined;
  readonly #editor: CodeEditor;
  readonly #outcome: OutcomeView;
  readonly #connection: Connection;
  readonly #onRunId: () => void;
  /** Present while a run is being sent or followed. Aborting it ends that, and not the run. */
  #following: AbortController | undefined;
  #wantsCancel = false;
  /** Whether the draft is still what was run, so that the run's failing line is one of its lines. */
  #isDraftAsRun = false;
  /** What would end the trouble that is shown. */
  #remedy: "connection" | "edit" | undefined;

  constructor(editor: CodeEditor, outcome: OutcomeView, connection: Connection, onRunId: () => void) {
    this.#editor = editor;
    this.#outcome = outcome;
    this.#connection = connection;
    this.#onRunId = onRunId;
    connection.addEventListener("restored", () => this.#remedy === "connection" && this.#resume());
  }

  get isRunning(): boolean {
    return this.#following !== undefined;
  }

  run(request: RunRequest): void {
    if (this.isRunning) return;
    this.show(undefined);
    this.#isDraftAsRun = true;
    this.#outcome.reset("sending");
    void this.#follow(async (signal) => {
      const { id } = await this.#connection.client().submit(request, { signal });
      signal.throwIfAborted();
      this.#setRunId(id);
      this.#outcome.setProgress("queued");
      return id;
    });
  }

  /** Shows a run that was started earlier, or none. One that was being followed goes on unseen. */
  show(id: string | undefined): void {
    this.#wantsCancel = this.#isDraftAsRun = false;
    this.#editor.markFailure(undefined);
    this.#setRunId(id);
    this.#resume();
  }

  /** Says why the draft cannot be run. */
  refuse(reason: string): void {
    if (this.isRunning) return;
    this.show(undefined);
    this.#outcome.showTrouble(reason);
    this.#remedy = "edit";
  }

  /** Any edit, of the code or of an input, may be the fix for what went wrong. */
  draftChanged(): void {
    this.#isDraftAsRun = false;
    this.#editor.markFailure(undefined);
    if (this.#remedy === "edit") this.show(undefined);
  }

  cancel(): void {
    const following = this.#following;
    if (!following || this.#wantsCancel) return;
    this.#wantsCancel = true;
    this.#outcome.setStatus("cancelling");
    this.#sendCancel();
    const unconfirmed = new ConnectionError("fnq did not confirm the cancellation, so the run may still be going.", {});
    setTimeout(() => following.abort(unconfirmed), CANCEL_TIMEOUT_MS);
  }

  #resume(): void {
    const id = this.runId;
    this.#remedy = undefined;
    this.#following?.abort();
    this.#setFollowing(undefined);
    this.#outcome.reset(id === undefined ? "idle" : "loading", id);
    if (id !== undefined) void this.#follow(async () => id);
  }

  async #follow(getId: (signal: AbortSignal) => Promise<string>): Promise<void> {
    const following = new AbortController();
    this.#setFollowing(following);
    try {
      const id = await getId(following.signal);
      if (this.#wantsCancel) this.#sendCancel();
      const run = await followRun(this.#connection.client(Infinity), id, this.#outcome, following.signal);
      following.signal.throwIfAborted();
      this.#outcome.finish(run);
      const { line, column } = run.error ?? {};
      if (line !== undefined && this.#isDraftAsRun) this.#editor.markFailure({ line, column });
    } catch (error) {
      if (this.#following === following) this.#showTrouble(error);
    } finally {
      following.abort();
      if (this.#following === following) this.#setFollowing(undefined);
    }
  }

  #showTrouble(error: unknown): void {
    const isGone = error instanceof RefusedError && error.code === "not_found";
    this.#outcome.showTrouble(isGone ? "This run's outcome is no longer kept." : explain(error));
    this.#remedy = isConnectionTrouble(error) ? "connection" : "edit";
  }

  /** The outcome, or the lack of one, shows whether this worked. */
  #sendCancel(): void {
    if (this.runId === undefined) return;
    const fnq = this.#connection.client(Infinity);
    fnq.cancel(this.runId, { signal: this.#following?.signal }).catch(() => {});
  }

  #setRunId(id: string | undefined): void {
    this.runId = id;
    this.#outcome.setId(id);
    this.#onRunId();
  }

  /** The buttons are not `disabled`, which would take the keyboard's focus from the one just pressed. */
  #setFollowing(following: AbortController | undefined): void {
    this.#following = following;
    find("#run").ariaDisabled = String(this.isRunning);
    find("#cancel").ariaDisabled = String(!this.isRunning);
  }
}
