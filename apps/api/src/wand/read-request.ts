import { firstChildren, type JsonPart } from "@fnq/json";
import { MiB, Refusal } from "@fnq/protocol";
import { InputNames, type Layout, type Parts, readBody, readRunRequest } from "@fnq/requests";
import type { Settings } from "@fnq/settings";
import type { z } from "zod";
import type { CheckRequest } from "../checker.ts";
import { generateRequestSchema } from "./generate-schema.ts";
import { shapeOf } from "./shapes.ts";

type Fields = z.output<typeof generateRequestSchema>;

/** One of a request's inputs, as a model may know it. */
export interface InputShape {
  name: string;
  shape: string;
}

/** A request to the wand that has passed validation. It holds no value of `params`, `blocks`, `context` or `env`. */
export interface GenerateRequest extends Pick<Fields, "prompt" | "code" | "profile" | "language"> {
  /** Where its imports would run. */
  engine: Settings["IMPORTS_ENGINE"];
  packages: string[];
  params: InputShape[];
  blocks: InputShape[];
  context: InputShape[];
  env: string[];
  tools: string[];
  /** With the names of the placeholders in each one's URL. */
  apis: { name: string; placeholders: string[] }[];
  /** What the model's code is checked against. */
  toCheck: CheckRequest;
}

/** The code and the inputs' names are kept while the model writes. */
const MAX_KEPT_BYTES = MiB / 2;
/** Of each kind, a model is told about the first so many. */
const MAX_INPUTS = 200;

const layout: Layout = {
  kind: "object",
  child(key) {
    if (key === "env" || key === "apis") return { kind: "object" };
    return key === "params" || key === "blocks" || key === "context" ? "unread" : undefined;
  },
};

const blank = (names: string[]): object => Object.fromEntries(names.map((name) => [name, ""]));

/** The request as `/v1/check` would have it, without the values. It always has names, so references are judged. */
function checkRequestOf(fields: Fields, parts: Parts, settings: Settings): CheckRequest {
  const { code = "", profile, language, engine, packages, tenant, tools, apis, env = {} } = fields;
  const names = new InputNames(code, 1, settings);
  const [params, blocks] = [parts.get("params"), parts.get("blocks")].map((part) => blank(names.of(part)));
  const inputs = { params, blocks, env: blank(Object.keys(env)), tools, apis };
  const json = Buffer.from(JSON.stringify({ code, profile, language, engine, packages, tenant, ...inputs }));
  if (json.length <= MAX_KEPT_BYTES) return readRunRequest(json, settings);
  throw new Refusal("too_large", `The wand takes up to ${MAX_KEPT_BYTES} bytes of code, apis and inputs' names.`);
}

function shapesIn(inputs: JsonPart | undefined): InputShape[] {
  if (!inputs) return [];
  return firstChildren(inputs, MAX_INPUTS).map((input) => ({ name: input.key.slice(0, 256), shape: shapeOf(input) }));
}

/** Reads the body of `POST /v1/generate`. Throws a {@link Refusal}. */
export function readGenerateRequest(body: Buffer, settings: Settings): GenerateRequest {
  const { fields, parts } = readBody(body, { schema: generateRequestSchema, layout, levels: 1 }, settings);
  const { prompt, code, profile, language, env = {}, tools = [], apis = {} } = fields;
  return {
    prompt,
    code,
    profile,
    language,
    engine: fields.engine ?? settings.IMPORTS_ENGINE,
    packages: fields.packages ?? [],
    toCheck: checkRequestOf(fields, parts, settings),
    params: shapesIn(parts.get("params")),
    blocks: shapesIn(parts.get("blocks")),
    context: shapesIn(parts.get("context")),
    env: Object.keys(env),
    tools,
    apis: Object.entries(apis).map(([name, { url }]) => ({
      name,
      placeholders: url.match(/(?<=\{)[\w.-]+(?=\})/g) ?? [],
    })),
  };
}
