import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Fnq, RunRequest } from "fnq/client";

const WORKFLOW_TIMEOUT_MS = 30_000;

/**
 * Begins one execution of a workflow. The function that it returns runs `NAME.fn.js` from the folder under that name,
 * so later steps can write `<NAME.result>` and fnq hands them the value.
 */
export function beginWorkflow(fnq: Fnq, folder: string) {
  const workflow = { id: randomUUID(), timeoutMs: WORKFLOW_TIMEOUT_MS };
  return async <Result>(name: string, inputs: Partial<RunRequest> = {}): Promise<Result> => {
    const code = await readFile(join(folder, `${name}.fn.js`), "utf8");
    return fnq.result<Result>({ code, workflow, name, ...inputs });
  };
}
