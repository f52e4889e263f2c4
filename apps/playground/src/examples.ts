import { find, make } from "./dom.ts";
import { type Draft, isSameDraft } from "./draft.ts";
import { SAMPLES } from "./samples/samples.ts";

const MOST_SET_ASIDE = 10;

/** A draft, and the run that is shown beside it. */
export interface Work {
  draft: Draft;
  runId?: string;
}

export interface Desk {
  readonly isRunning: boolean;
  work: Work;
}

/** The buttons that load an example. The work that one replaces is set aside, and "Back to my draft" returns to it. */
export class Examples {
  /** The latest is last. */
  readonly setAside: Work[];
  readonly #desk: Desk;
  readonly #back = find("#back");

  constructor(desk: Desk, setAside: Work[] = []) {
    this.#desk = desk;
    this.setAside = setAside;
    for (const [name, draft] of Object.entries(SAMPLES)) {
      const button = make("button", name);
      button.onclick = () => this.#load(draft);
      this.#back.before(button);
    }
    this.#back.onclick = () => this.#goBack();
    this.#back.hidden = setAside.length === 0;
  }

  /** Undoes the loading of an example that has not been edited since. Returns whether there was one. */
  undo(): boolean {
    if (this.setAside.length === 0 || this.#hasOwnWork()) return false;
    this.#goBack();
    return true;
  }

  #hasOwnWork(): boolean {
    const { isRunning, work } = this.#desk;
    return isRunning || !Object.values(SAMPLES).some((sample) => isSameDraft(sample, work.draft));
  }

  #load(draft: Draft): void {
    if (this.#hasOwnWork()) this.setAside.push(this.#desk.work);
    if (this.setAside.length > MOST_SET_ASIDE) this.setAside.shift();
    this.#open({ draft });
  }

  #goBack(): void {
    const work = this.setAside.pop();
    if (!work) return;
    // An edited example is not lost either. It goes to the far end, so going back again and again visits every draft.
    if (this.#hasOwnWork()) this.setAside.unshift(this.#desk.work);
    this.#open(work);
  }

  #open(work: Work): void {
    this.#desk.work = work;
    this.#back.hidden = this.setAside.length === 0;
  }
}
