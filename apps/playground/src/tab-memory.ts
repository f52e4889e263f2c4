// A draft may hold secrets, so it outlives a reload but not its tab. Session storage has that lifetime, but takes only
// about five million characters. Long texts therefore go into the tab's history entry, which takes more, and session
// storage holds the rest with a stub for each. Whatever happens to a long input, the latest code is kept.
import { find, setText } from "./dom.ts";

const NAME = "fnq-playground-2";
const LONG_TEXT = 500_000;
const SAVE_DELAY_MS = 300;

interface Stub {
  longText: number;
}

/** The id says which of session storage's stubs these texts belong to. */
interface LongTexts {
  id: number;
  texts: string[];
}

const isStub = (value: unknown): value is Stub => typeof value === "object" && value !== null && "longText" in value;
const warn = (text: string): void => setText(find("#memory"), text);

export class TabMemory<State> {
  readonly #current: () => State;
  #long: LongTexts = { id: 0, texts: [] };
  #timer: ReturnType<typeof setTimeout> | undefined;
  #lossNotice = "";

  constructor(current: () => State) {
    this.#current = current;
    // By `pagehide` it is too late to change the history entry, but phones do not send `beforeunload`.
    for (const type of ["beforeunload", "pagehide"]) addEventListener(type, () => this.#timer && this.save());
    // Following a link within the page makes a new history entry, which holds nothing yet.
    addEventListener("hashchange", () => this.save());
  }

  recall(): State | undefined {
    const long = history.state as LongTexts | null;
    try {
      const { longId, json } = JSON.parse(sessionStorage.getItem(NAME) ?? "") as { longId: number; json: string };
      const texts = long?.id === longId ? long.texts : [];
      return JSON.parse(json, (_, value: unknown) => {
        if (!isStub(value)) return value;
        if (!texts[value.longText]) this.#lossNotice = "A very large input was not kept. Paste it again.";
        return texts[value.longText] ?? "";
      }) as State;
    } catch {
      // Nothing was saved, or storage is switched off.
      return undefined;
    }
  }

  /** However fast the author types, this saves a few times a second. */
  saveSoon(): void {
    this.#timer ??= setTimeout(() => this.save(), SAVE_DELAY_MS);
  }

  save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const texts: string[] = [];
    const json = JSON.stringify(this.#current(), (_, value: unknown) =>
      typeof value === "string" && value.length > LONG_TEXT ? { longText: texts.push(value) - 1 } : value,
    );
    const areLongTextsKept = this.#saveLongTexts(texts);
    try {
      sessionStorage.setItem(NAME, JSON.stringify({ longId: this.#long.id, json }));
      warn(areLongTextsKept ? this.#lossNotice : "An input is too large for the browser to keep. A reload empties it.");
      this.#lossNotice = "";
    } catch {
      warn("The browser's storage is full or switched off, so a reload loses your changes.");
    }
  }

  #saveLongTexts(texts: string[]): boolean {
    const isSame = texts.length === this.#long.texts.length && texts.every((text, at) => text === this.#long.texts[at]);
    if (!isSame) this.#long = { id: Math.random(), texts };
    try {
      if ((history.state as LongTexts | null)?.id !== this.#long.id) history.replaceState(this.#long, "");
      return true;
    } catch {
      return texts.length === 0;
    }
  }
}
