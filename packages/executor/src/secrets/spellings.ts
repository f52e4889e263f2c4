// What a run's secrets look like when they turn up in a log by accident: in part, escaped or encoded.
import { CREDENTIAL_NAME } from "@fnq/egress";
import type { Credentials } from "@fnq/engine";

/** Shorter values are too likely to be ordinary text. */
export const MIN_LENGTH = 8;
/** A longer value is taken in sections of this length, so that no one step takes long. */
const SECTION = 12 * 1024;
const LONGEST_HEX = 256;

/** A line also ends at a written `\n`, as keys are often stored so. */
const LINE_BREAK = /[\r\n]+|(?:\\r)?\\n/;
const URL_PASSWORD = /^[\w+.-]{1,40}:\/\/[^:/@\s]*:([^/\s]+)@/;
const JSON_FIELD = /"([\w-]{1,64})"\s*:\s*"((?:[^"\\]|\\.)*)"/g;

const jsonEscaped = (text: string): string => JSON.stringify(text).slice(1, -1);
const asciiEscaped = (text: string): string =>
  text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
/** As Python's `repr` and Node's `inspect` show it. */
const singleQuoted = (text: string): string => jsonEscaped(text).replaceAll('\\"', '"');

/** After JSON, a console or any part of a URL has escaped it. */
function escaped(secret: string): string[] {
  if (/^[\w.-]*$/.test(secret)) return [];
  const text = secret.toWellFormed();
  const url = Object.assign(new URL("http://host"), {
    password: text,
    pathname: `/${text}`,
    search: `?${text}`,
    hash: `#${text}`,
  });
  const component = encodeURIComponent(text);
  return [
    jsonEscaped(secret),
    jsonEscaped(jsonEscaped(secret)),
    asciiEscaped(jsonEscaped(secret)),
    singleQuoted(secret),
    singleQuoted(secret).replaceAll("'", "\\'"),
    component,
    component.replaceAll("%2F", "/"),
    encodeURI(text),
    new URLSearchParams([["", text]]).toString().slice(1),
    url.password,
    // Pasted into a URL, its own ? and # start the next part, which is escaped by other rules.
    ...["http://host/", "http://host/?"].map((start) => new URL(start + text).href.slice(start.length)),
    ...[url.pathname, url.search, url.hash].map((part) => part.slice(1)),
  ];
}

/**
 * Base64 takes three bytes at a time, so a secret has three forms, by the length of what comes before it, such as
 * the user's name in a Basic header. The characters at either end, which it shares with its neighbours, are left
 * out, but for the end that it has when nothing follows.
 */
function encoded(secret: string): string[] {
  const padded = Buffer.from(`\0\0${secret}`);
  const forms: string[] = [];
  for (let before = 0; before < 3; before++) {
    const base64 = padded.toString("base64", 2 - before);
    const urlSafe = padded.toString("base64url", 2 - before);
    const from = Math.ceil((before * 4) / 3);
    const to = Math.floor(((padded.length - 2 + before) * 4) / 3);
    const [middle, middleUrlSafe] = [base64.slice(from, to), urlSafe.slice(from, to)];
    forms.push(middle, base64.slice(from), urlSafe.slice(from));
    if (middle !== middleUrlSafe) forms.push(middleUrlSafe, encodeURIComponent(middle));
    // MIME and Python's `encodebytes` break it into lines.
    if (before === 0 && base64.length > 76) forms.push(...(base64.match(/.{1,76}/g) ?? []));
  }
  const hex = secret.length <= LONGEST_HEX ? padded.toString("hex", 2) : "";
  return [...forms, hex, hex.toUpperCase()];
}

/** What code commonly takes out of a secret: its lines, a URL's password, and the credentials in JSON. */
function partsOf(secret: string): string[] {
  const fields = secret.startsWith("{") ? [...secret.matchAll(JSON_FIELD)] : [];
  const inner = fields.flatMap(([, name = "", value = ""]) => (CREDENTIAL_NAME.test(name) ? [value] : []));
  const lines = [secret, ...inner].join("\n").split(LINE_BREAK);
  return [...lines.map((line) => line.trim()), URL_PASSWORD.exec(secret)?.[1] ?? ""];
}

function* valuesOf({ env, secrets, apis = {} }: Credentials): Generator<string> {
  for (const name of new Set(secrets ?? Object.keys(env))) yield env[name] ?? "";
  for (const { headers = {} } of Object.values(apis)) {
    for (const value of Object.values(headers)) {
      // A server that rejects "Bearer abc" usually quotes only the "abc".
      const token = value.replace(/^(?:bearer|basic|token) +/i, "");
      yield* new Set([value, token]);
      if (/^basic /i.test(value))
        yield Buffer.from(token, "base64")
          .toString()
          .replace(/^[^:]*:(?=.)/, "");
    }
  }
}

/** Every text to mask. There can be very many, so they are made as they are asked for. */
export function* spellingsOf(credentials: Credentials): Generator<string> {
  for (const value of valuesOf(credentials)) {
    // Sections overlap, so that a line that one of them cuts is whole in the next.
    for (let from = 0; from + MIN_LENGTH <= value.length; from += SECTION - 256) {
      const secret = value.slice(from, from + SECTION);
      const parts = partsOf(secret).filter((part) => part !== secret && part.length >= MIN_LENGTH);
      yield* new Set([secret, ...parts, ...parts.map(jsonEscaped), ...escaped(secret), ...encoded(secret)]);
      if (from + SECTION >= value.length) break;
    }
  }
}
