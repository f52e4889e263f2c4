export interface ServerEvent {
  id: string;
  event: string;
  data: Record<string, unknown>;
}

/** A run's server-sent events, as they arrive. */
export async function* eventsOf(url: string, runId: string, lastEventId?: string): AsyncGenerator<ServerEvent> {
  const response = await fetch(`${url}/v1/runs/${runId}/events`, {
    headers: lastEventId ? { "last-event-id": lastEventId } : {},
  });
  let pending = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const frames = (pending + text).split("\n\n");
    pending = frames.pop() ?? "";
    for (const frame of frames) {
      const [, id = "", event = "", data] = /^id: (.*)\nevent: (.*)\ndata: (.*)$/s.exec(frame) ?? [];
      if (data) yield { id, event, data: JSON.parse(data) as ServerEvent["data"] };
    }
  }
}

/** Resolves once the run has logged something, which shows that it is running. */
export async function firstLog(url: string, runId: string): Promise<void> {
  for await (const { event } of eventsOf(url, runId)) if (event === "log") return;
  throw new Error(`Run ${runId} ended without logging.`);
}
