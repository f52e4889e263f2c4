import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";

/** Fixed, because fnq's EGRESS_ALLOWLIST has to name it. */
const PORT = Number(process.env.EXAMPLE_PORT ?? 8099);

type Answer = [status: number, body: unknown];

/** A JSON service on loopback, in the place of the one that a real workflow would call. */
export async function startService(
  answer: (request: IncomingMessage) => Answer | Promise<Answer>,
): Promise<{ url: string } & Disposable> {
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(PORT, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${PORT}`, [Symbol.dispose]: () => server.close().closeAllConnections() };
}
