// A request's credentials are encrypted in Redis, and its code and inputs are not. Some callers, such as Sim, copy
// secrets into those too, in spellings that no search could be sure to find. For them all of it is hidden: the code
// moves into the credentials, and the input, which may be large, is encrypted with a key that moves there with it.
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import type { Credentials, LoadedRun, RunSpec } from "@fnq/engine";
import type { JsonText } from "@fnq/json";
import { LARGE_INPUT_BYTES } from "@fnq/protocol";
import type { ParsedRequest } from "./read-request.ts";

/** Each key is used once, so the counter can start at zero. Redis is trusted not to change what it holds. */
const CIPHER = "aes-256-ctr";
const COUNTER = Buffer.alloc(16);
/** A multiple of three, so that the slices' base64 can be joined. */
const SLICE_BYTES = 3 * 64 * 1024;

interface ConcealedCredentials extends Credentials {
  concealed?: Pick<RunSpec, "code" | "sim"> & { inputKey: string };
}

/** Gives a JSON string of base64. It works in slices, so that a large input is copied only once. */
function encrypt(input: JsonText, key: Buffer): JsonText {
  const bytes = typeof input === "string" ? Buffer.from(input) : input;
  const cipher = createCipheriv(CIPHER, key, COUNTER);
  const json = Buffer.alloc(Math.ceil(bytes.length / 3) * 4 + 2, '"');
  for (let from = 0, to = 1; from < bytes.length; from += SLICE_BYTES)
    to += json.write(cipher.update(bytes.subarray(from, from + SLICE_BYTES)).toString("base64"), to, "latin1");
  return json.length > LARGE_INPUT_BYTES ? json : json.toString();
}

function decrypt(json: JsonText, key: Buffer): JsonText {
  const bytes = createDecipheriv(CIPHER, key, COUNTER).update(json.toString().slice(1, -1), "base64");
  return bytes.length > LARGE_INPUT_BYTES ? bytes : bytes.toString();
}

/** A single run's request, with nothing of its code or input left outside its credentials' protection. */
export function conceal(parsed: ParsedRequest): ParsedRequest {
  const { code, sim } = parsed.spec;
  const key = randomBytes(32);
  const credentials: ConcealedCredentials = {
    ...parsed.credentials,
    concealed: { code, sim, inputKey: key.toString("base64") },
  };
  return {
    ...parsed,
    spec: { ...parsed.spec, code: "", sim: undefined },
    input: encrypt(parsed.input, key),
    credentials,
  };
}

/** Whether these come from {@link conceal}. No two requests then have the same. */
export const isConcealed = (credentials: Credentials): boolean => "concealed" in credentials;

/** Undoes {@link conceal} for a run whose only input is its request's. Any other run is returned as it is. */
export function reveal<Run extends Pick<LoadedRun, "spec" | "inputs" | "credentials">>(run: Run): Run {
  const { concealed }: ConcealedCredentials = run.credentials;
  if (!concealed) return run;
  const { inputKey, ...spec } = concealed;
  const inputs = run.inputs.map((input) => decrypt(input, Buffer.from(inputKey, "base64")));
  return { ...run, spec: { ...run.spec, ...spec }, inputs };
}
