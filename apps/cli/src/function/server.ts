import type { RunRequest } from "@fnq/client";
import type { Stop } from "@fnq/engine";
import type { CheckResult, Run } from "@fnq/protocol";
import type { BatchPlan, FinishedLine } from "../batch/plan.ts";
import { runOnServer } from "../batch/run-on-server.ts";
import { cancelDeadline, ServerLink } from "../server-link.ts";
import type { Backend, LiveOutput } from "./backend.ts";

/** The fnq server that `--url` names. */
export class Server implements Backend {
  readonly #link: ServerLink;

  constructor(url: string, apiKey: string | undefined) {
    this.#link = new ServerLink(url, apiKey);
  }

  async run(request: RunRequest, output: LiveOutput, stop: Stop): Promise<Run> {
    const { client } = this.#link;
    const signal = cancelDeadline(stop);
    try {
      const { id } = await client.submit(request, { signal });
      // If this fails, the deadline says so.
      stop.listen(() => void client.cancel(id, { signal }).catch(() => {}));
      for await (const event of client.stream(id, { signal })) {
        if (event.type === "done") return event.run;
        if (event.type === "log") output.log(event.text);
        else if (event.type === "yield") output.yielded(event.value);
      }
      throw new Error("A stream ended without its run.");
    } catch (error) {
      throw this.#link.explained(error);
    }
  }

  batch(plan: BatchPlan, stop: Stop): AsyncIterable<FinishedLine> {
    return runOnServer(this.#link, plan, stop);
  }

  check(request: RunRequest): Promise<CheckResult> {
    return this.#link.client.check(request).catch((error: unknown) => Promise.reject(this.#link.explained(error)));
  }
}
