import type { StreamedEvent } from "@fnq/queue";
import type { FastifyInstance } from "fastify";
import { Download } from "../download.ts";
import type { ById } from "../request-parts.ts";
import type { Services } from "../services.ts";

const KEEP_ALIVE_MS = 15_000;
const HEADERS = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };

/** JSON may hold line breaks between its tokens, and each line needs a field of its own. */
const frame = ({ id, type, data }: StreamedEvent): string =>
  `id: ${id}\nevent: ${type}\ndata: ${data.replace(/\r\n?|\n/g, "\ndata: ")}\n\n`;

export function serveEvents(app: FastifyInstance, services: Services): void {
  const { producer, open } = services;
  app.get<ById>("/v1/runs/:id/events", { exposeHeadRoute: false }, async ({ params, caller, headers }, reply) => {
    const lastEventId = headers["last-event-id"] as string | undefined;
    const download = new Download(reply, services);
    const signal = open.signal(reply);
    const events = await producer.events({ caller, id: params.id, lastEventId, signal, hold: download.hold });
    // This is how a browser's EventSource is told not to connect again.
    if (lastEventId?.endsWith("-done")) return reply.code(204).send();

    let isBetweenEvents = true;
    const keepAlive = setInterval(() => isBetweenEvents && reply.raw.write(": waiting\n\n"), KEEP_ALIVE_MS);
    await download.send(200, HEADERS, async () => {
      // The headers go out with this, so the client knows at once that the run exists.
      await download.write(": open\n\n");
      for await (const event of events) {
        isBetweenEvents = false;
        await download.write(frame(event), event.run && [event.run]);
        isBetweenEvents = true;
      }
    });
    clearInterval(keepAlive);
    return reply;
  });
}
