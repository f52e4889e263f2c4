import { Refusal } from "@fnq/protocol";
import type { FastifyInstance } from "fastify";
import type { Services } from "../services.ts";
import { withBody } from "../uploads.ts";
import { readGenerateRequest } from "../wand/read-request.ts";

export function serveGenerate(app: FastifyInstance, { settings, wand, open }: Services): void {
  app.post("/v1/generate", async (request, reply) => {
    if (!wand) throw new Refusal("wand_disabled", "The wand is off. Set WAND_BASE_URL and WAND_MODEL to turn it on.");
    const parsed = await withBody(request, async (body) => readGenerateRequest(body, settings));
    return wand.generate(request.caller, parsed, open.signal(reply));
  });
}
