import { Refusal } from "@fnq/protocol";
import type { ToolReply } from "../consumer/tool-calls.ts";
import type { Partitions } from "../partitions.ts";
import { notFound, orRefuse, queueShareFull } from "./refusals.ts";

/** Stores a caller's answer to a tool call, unless the call has one. Throws a {@link Refusal}. */
export async function answerCall(
  partitions: Partitions,
  { caller, id, callId }: { caller: string; id: string; callId: string },
  reply: ToolReply,
): Promise<void> {
  // It is published as one line. In JSON, a line break can only be white space.
  const answer =
    "result" in reply ? `result ${reply.result.replaceAll("\n", " ")}` : `error ${JSON.stringify(reply.error)}`;
  const verdict = await orRefuse(partitions.ofId(id), (it) =>
    it.run<string>("answer-call", [caller, id, callId, answer]),
  );
  if (verdict === "no-run") throw notFound(id);
  if (verdict === "no-call") throw new Refusal("not_found", `Run ${id} has made no call ${callId.slice(0, 100)}.`);
  if (verdict === "full") throw queueShareFull();
}
