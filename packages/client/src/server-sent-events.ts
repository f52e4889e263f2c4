import { createParser, type EventSourceMessage } from "eventsource-parser";

/** The events of one connection, until it ends or breaks. */
export async function* messagesIn({ body }: Response): AsyncGenerator<EventSourceMessage> {
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (;;) {
      const chunk = await reader?.read().catch(() => undefined);
      if (!chunk || chunk.done) return;
      parser.feed(chunk.value);
      yield* messages.splice(0);
    }
  } finally {
    await reader?.cancel().catch(() => {});
  }
}
