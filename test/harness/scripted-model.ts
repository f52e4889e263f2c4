import { EventEmitter, once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Cleanup } from "./processes.ts";

/** The text of a reply, or a function that answers in its own way or not at all. */
export type Step = string | ((response: ServerResponse) => void);

export interface Question {
  path: string | undefined;
  headers: IncomingHttpHeaders;
  model: string;
  messages: { role: string; content: string }[];
  /** Resolves when it has been answered, or its sender has hung up. */
  closed: Promise<unknown>;
}

export function sendCompletion(response: ServerResponse, content: unknown, finishReason = "stop"): void {
  const choices = [{ index: 0, finish_reason: finishReason, message: { role: "assistant", content } }];
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ choices }));
}

/** An OpenAI-compatible chat endpoint on loopback, which gives the replies that a test has lined up. */
export class ScriptedModel {
  readonly asked: Question[] = [];
  env = { WAND_BASE_URL: "", WAND_MODEL: "scripted" };
  #steps: Step[] = [];
  readonly #news = new EventEmitter();

  static async start(cleanup: Cleanup): Promise<ScriptedModel> {
    const model = new ScriptedModel();
    const server = createServer(async (request, response) => {
      const body = (await json(request)) as Pick<Question, "model" | "messages">;
      model.asked.push({ ...body, path: request.url, headers: request.headers, closed: once(response, "close") });
      const step = model.#steps.shift();
      if (typeof step === "function") step(response);
      else sendCompletion(response, step);
      model.#news.emit("asked");
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    model.env.WAND_BASE_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
    cleanup.add(() => server.close().closeAllConnections());
    return model;
  }

  /** Forgets what was asked before. */
  script(...steps: Step[]): void {
    this.#steps = steps;
    this.asked.length = 0;
  }

  async reached(times = 1): Promise<void> {
    while (this.asked.length < times) await once(this.#news, "asked");
  }
}
