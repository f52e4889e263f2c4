import type { FastifyInstance } from "fastify";
import { sendJson } from "../http-server.ts";
import { openApiDocument } from "../openapi/document.ts";

export function serveOpenApi(app: FastifyInstance): void {
  let document: string | undefined;
  app.get("/openapi.json", (_, reply) => sendJson(reply, 200, (document ??= JSON.stringify(openApiDocument()))));
}
