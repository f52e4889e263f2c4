import { readRunRequest } from "@fnq/requests";
import type { FastifyInstance } from "fastify";
import { bodyOf } from "../request-parts.ts";
import type { Services } from "../services.ts";

export function serveCheck(app: FastifyInstance, { settings, checker }: Services): void {
  app.post("/v1/check", (request) => checker.check(request.caller, readRunRequest(bodyOf(request), settings)));
}
