import { Fnq, type RunRequest } from "@fnq/client";
import { Checker } from "./checker.ts";
import { copyText } from "./clipboard.ts";
import { curlCommand } from "./curl.ts";
import { find, make } from "./dom.ts";
import { DraftForm } from "./draft-form.ts";
import { describeFault, readDraft } from "./draft.ts";
import { parseExact } from "./exact-json.ts";
import { OutcomeView } from "./outcome-view.ts";
import { RunControl } from "./run-control.ts";
import { SAMPLES } from "./samples/samples.ts";
import { recall, remember } from "./tab-memory.ts";

const NOTICE_MS = 2000;
/** Few, because someone is watching. */
const RETRIES = 2;

/** Relative, so that a proxy may serve fnq under a path. */
const api = new URL(".", location.href);
const keyField = find<HTMLInputElement>("#key");
const apiKey = (): string => keyField.value.trim();
const client = (): Fnq => new Fnq({ url: api.href, apiKey: apiKey(), retries: RETRIES, parseJson: parseExact });

const earlier = recall();
keyField.value = earlier?.apiKey ?? "";
const form = new DraftForm(earlier?.draft ?? SAMPLES.Workflow, () => checker.schedule());
const checker = new Checker(form, client);
const outcome = new OutcomeView((position) => form.editor.goTo(position));
const control = new RunControl(form.editor, outcome, client);

/** The draft's request, unless a field has a fault, which then gets the focus. */
function validRequest(): RunRequest | undefined {
  const { request, faults } = readDraft(form.draft);
  if (!faults[0]) return request;
  if (!control.busy) {
    outcome.reset("idle");
    outcome.showTrouble(describeFault(faults[0]));
  }
  form.focus(faults[0].field);
  return undefined;
}

function run(): void {
  const request = validRequest();
  if (request) void control.run(request);
}

async function copyAsCurl(button: HTMLElement): Promise<void> {
  const request = validRequest();
  if (!request) return;
  const copied = await copyText(curlCommand(new URL("v1/runs", api), request, apiKey() !== ""));
  button.textContent = copied ? "Copied" : "Not allowed";
  setTimeout(() => (button.textContent = "Copy as curl"), NOTICE_MS);
}

for (const [name, draft] of Object.entries(SAMPLES)) {
  const button = make("button", name);
  button.onclick = () => {
    form.draft = draft;
    if (!control.busy) outcome.reset("idle");
  };
  find("#samples").append(button);
}

find("#run").onclick = run;
find("#cancel").onclick = () => control.cancel();
find("#copy").onclick = () => void copyAsCurl(find("#copy"));
keyField.oninput = () => checker.schedule();
addEventListener("pagehide", () => remember({ draft: form.draft, apiKey: apiKey() }));

if (/Mac|iPhone|iPad/.test(navigator.userAgent)) find("#run-keys").textContent = "⌘ ↵";
const shortcuts = new Map([
  ["Enter", run],
  [".", () => control.cancel()],
]);
addEventListener(
  "keydown",
  (event) => {
    const action = (event.ctrlKey || event.metaKey) && shortcuts.get(event.key);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) action();
  },
  // The editors have a meaning of their own for these keys, and must not see them.
  { capture: true },
);
