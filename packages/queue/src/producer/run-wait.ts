import type { Refusal } from "@fnq/protocol";
import type { Inbox } from "./inbox.ts";
import { notFound } from "./refusals.ts";
import type { RunView } from "./run-view.ts";

/** A caller waiting for one run. */
export class RunWait {
  /** The run, once it has ended or needs an answer to a tool call, or as it stands if the wait is cut short. */
  readonly result: Promise<RunView>;
  readonly id: string;
  readonly #inbox: Inbox;
  readonly #caller: string;
  readonly #missing: (id: string) => Refusal;
  readonly #settle = Promise.withResolvers<RunView>();
  readonly #stopListening: () => void;
  #stored = false;
  #over = false;

  /** It listens from now on, so that it can be made before its run is stored. */
  constructor(inbox: Inbox, caller: string, id: string, missing: (id: string) => Refusal = notFound) {
    this.result = this.#settle.promise;
    this.id = id;
    this.#inbox = inbox;
    this.#caller = caller;
    this.#missing = missing;
    this.#stopListening = inbox.listen(caller, id, (run, about) => {
      if (about !== id) return;
      // While Redis is away the wait goes on.
      if (run) this.#end(run);
      else this.#look().catch(() => {});
    });
  }

  /** From now on, a run that cannot be found is gone. */
  stored(): this {
    this.#stored = true;
    return this;
  }

  /** For a run that another request stored: has Redis tell this process too. */
  join(): this {
    this.stored()
      .#look()
      .catch((error) => this.#fail(error));
    return this;
  }

  /** Settles the result now, with the run as it stands. */
  cutShort(): void {
    if (this.#over) return;
    this.abandon();
    this.#inbox
      .read(this.#caller, this.id)
      .then((run) => (run ? this.#end(run) : this.#fail(this.#missing(this.id))), this.#settle.reject);
  }

  abandon(): void {
    this.#over = true;
    this.#stopListening();
  }

  async #look(): Promise<void> {
    const wasStored = this.#stored;
    const run = await this.#inbox.read(this.#caller, this.id, "end");
    if (run?.ended || run?.asking) this.#end(run);
    else if (!run && wasStored && !this.#over) this.#fail(this.#missing(this.id));
  }

  #end(run: RunView): void {
    this.abandon();
    this.#settle.resolve(run);
  }

  #fail(error: unknown): void {
    this.abandon();
    this.#settle.reject(error);
  }
}
