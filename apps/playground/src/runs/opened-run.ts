import { RefusedError, type RunSummary } from "@fnq/client";
import { type Connection, explain } from "../connection.ts";
import { find } from "../dom.ts";
import { definitions, OutcomeView } from "../outcome-view.ts";
import { moment } from "../wording.ts";

/** The run that was selected in the table: its summary at once, and then its result and logs if they are still kept. */
export class OpenedRun {
  readonly #root = find("#opened-run");
  readonly #outcome = new OutcomeView(this.#root);
  readonly #connection: Connection;
  #loading = new AbortController();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  close(): void {
    this.#loading.abort();
    this.#root.classList.remove("has-run");
  }

  async open(summary: RunSummary): Promise<void> {
    this.close();
    const { signal } = (this.#loading = new AbortController());
    const { id, tenant, workflowId, name, createdAt, metadata = {} } = summary;
    const labels = definitions([
      ["created", moment(createdAt)],
      ["tenant", tenant],
      ["workflow", workflowId],
      ["name", name],
      ...Object.entries(metadata),
    ]);
    find(".labels", this.#root).replaceChildren(...labels);
    this.#outcome.summarise(summary, "Loading…");
    this.#root.classList.add("has-run");
    // In a narrow window it is below the table.
    this.#root.scrollIntoView({ block: "nearest" });
    try {
      const run = await this.#connection.client().get(id, { signal });
      if (signal.aborted) return;
      this.#outcome.reset(run.status, id);
      this.#outcome.finish(run);
    } catch (error) {
      const isGone = error instanceof RefusedError && error.code === "not_found";
      if (!signal.aborted) this.#outcome.summarise(summary, isGone ? "No longer kept." : explain(error));
    }
  }
}
