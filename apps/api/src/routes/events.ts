import { Readable } from "node:stream";
import type { StreamedEvent } from "@fnq/queue";
import type { FastifyInstance } from "fastify";
import type { Services } from "../services.ts";
import type { ById } from "./runs.ts";

const KEEP_ALIVE_MS = 15_000;

/** JSON may hold line breaks between its tokens, and each line needs a field of its own. */
const frame = ({ id, type, data }: StreamedEvent): string =>
  `id: ${id}\nevent: ${type}\ndata: ${data.replace(/\r\n?|\n/g, "\ndata: ")}\n\n`;

async function* frames(events: AsyncIterable<StreamedEvent>): AsyncGenerator<string> {
  // The headers go out with this, so the client knows at once that the run exists.
  yield ": open\n\n";
  for await (const event of events) yield frame(event);
}

export function serveEvents(app: FastifyInstance, { producer, open }: Services): void {
  app.get<ById>("/v1/runs/:id/events", async ({ params, caller, headers }, reply) => {
    const lastEventId = headers["last-event-id"] as string | undefined;
    const controller = new AbortController();
    const stop = (): void => controller.abort();
    open.add(reply, stop, stop);
    const events = await producer.events(params.id, caller, lastEventId, controller.signal);
    // This is how a browser's EventSource is told not to connect again.
    if (lastEventId?.endsWith("-done")) return reply.code(204).send();

    const stream = Readable.from(frames(events), { highWaterMark: 1 });
    const keepAlive = setInterval(() => reply.raw.writableEnded || reply.raw.write(": waiting\n\n"), KEEP_ALIVE_MS);
    stream.once("close", () => clearInterval(keepAlive));
    return reply
      .headers({ "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" })
      .send(stream);
  });
}
