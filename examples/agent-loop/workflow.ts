import type { Fnq } from "fnq/client";
import { type Message, reply } from "./scripted-model.ts";
import { DECLARATIONS, toolsFor } from "./tools.ts";

const TASK = "Give customer C-7 a credit of 10% for each order that is more than two days late.";
const MOST_TURNS = 4;

/** The model writes TypeScript, fnq runs it against the tools, and a failure goes back to the model. */
export async function creditLateOrders(fnq: Fnq): Promise<unknown> {
  const credits: { order: string; amount: number }[] = [];
  const tools = toolsFor("C-7", credits);
  const prompt = `Write the body of an async TypeScript function, and return what you did.\n${DECLARATIONS}\n${TASK}`;
  const conversation: Message[] = [{ role: "user", content: prompt }];

  const failures: string[] = [];
  while (failures.length < MOST_TURNS) {
    const code = await reply(conversation);
    // With no hosts in `egress`, the tools are all that the code can reach.
    const limits = { calls: 50, egress: [] };
    const { result, error } = await fnq.run({ code, language: "typescript", limits, timeoutMs: 10_000 }, { tools });
    if (!error) return { result, credits, failures };
    const failure = error.line ? `Line ${error.line}: ${error.message}` : error.message;
    failures.push(failure);
    conversation.push({ role: "assistant", content: code }, { role: "user", content: failure });
  }
  return { credits, failures };
}
