import { Refusal } from "@fnq/protocol";
import type { Inbox } from "./inbox.ts";

export const notFound = (id: string): Refusal =>
  new Refusal("not_found", `There is no run ${id.slice(0, 100)}. A finished run is kept for RESULT_TTL_MS.`);

/** A caller waiting for one run, or for the items of a batch. */
export class Wait {
  /** Each run as JSON, and whether all have finished. They have, unless the wait was cut short. */
  readonly result: Promise<{ runs: string[]; finished: boolean }>;
  readonly #inbox: Inbox;
  readonly #caller: string;
  readonly #ids: string[];
  readonly #runs: string[];
  readonly #stopListening: (() => void)[];
  readonly #settle = Promise.withResolvers<{ runs: string[]; finished: boolean }>();
  #unfinished: number;
  #stored = false;
  #over = false;

  /** It listens from now on, so that it can be made before its runs are stored. */
  constructor(inbox: Inbox, caller: string, ids: string[]) {
    this.#inbox = inbox;
    this.#caller = caller;
    this.#ids = ids;
    this.#runs = ids.map(() => "");
    this.#unfinished = ids.length;
    this.result = this.#settle.promise;
    this.#stopListening = ids.map((id, index) =>
      // While Redis is away the wait goes on.
      inbox.listen(id, (run) => (run ? this.#finished(index, run) : this.#look(index).catch(() => {}))),
    );
    if (ids.length === 0) this.#settle.resolve({ runs: [], finished: true });
  }

  /** From now on, a run that cannot be found is gone. */
  stored(): this {
    this.#stored = true;
    return this;
  }

  /** For runs that another request stored: has Redis tell this process too. */
  join(): this {
    this.stored();
    for (const index of this.#ids.keys()) this.#look(index).catch((error) => this.#fail(error));
    return this;
  }

  /** Settles the result now, with the runs as they stand. */
  cutShort(): void {
    if (this.#over) return;
    this.abandon();
    let finished = true;
    const current = async (id: string, index: number): Promise<string> => {
      if (this.#runs[index]) return this.#runs[index];
      const record = await this.#inbox.read(id, this.#caller);
      if (!record) throw notFound(id);
      finished &&= record.ended;
      return record.json();
    };
    Promise.all(this.#ids.map(current)).then((runs) => this.#settle.resolve({ runs, finished }), this.#settle.reject);
  }

  abandon(): void {
    this.#over = true;
    for (const stop of this.#stopListening) stop();
  }

  async #look(index: number): Promise<void> {
    const id = this.#ids[index] ?? "";
    const wasStored = this.#stored;
    const record = await this.#inbox.read(id, this.#caller, "end");
    if (record?.ended) this.#finished(index, record.json());
    else if (!record && wasStored && !this.#runs[index]) this.#fail(notFound(id));
  }

  #finished(index: number, run: string): void {
    if (this.#runs[index]) return;
    this.#runs[index] = run;
    this.#stopListening[index]?.();
    if (--this.#unfinished > 0) return;
    this.#over = true;
    this.#settle.resolve({ runs: this.#runs, finished: true });
  }

  #fail(error: unknown): void {
    this.abandon();
    this.#settle.reject(error);
  }
}
