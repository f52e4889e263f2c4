import { isBufferSource } from "../isolate/bytes.ts";
import { callHost, requestHost } from "../isolate/host.ts";
import { Blob, File } from "./blob.ts";
import { EntryList } from "./entry-list.ts";
import { PAIRS, showPairs } from "./pairs.ts";
import { defineInterface, toText } from "./webidl.ts";

const NEEDS_BLOB = "A form takes a file or bytes only as a Blob: form.append(name, new Blob([bytes]), fileName).";

/** The standard turns bytes into text like any other value. That loses them, except for a Buffer that holds UTF-8. */
function toField(value: unknown): string {
  const text = toText(value);
  if (isBufferSource(value) && (!("_isBuffer" in value) || text.includes("\uFFFD"))) throw new TypeError(NEEDS_BLOB);
  return text;
}

function toValue(value: unknown, fileName: unknown): string | File {
  if (!(value instanceof Blob)) {
    if (fileName !== undefined) throw new TypeError(NEEDS_BLOB);
    return toField(value);
  }
  if (value instanceof File && fileName === undefined) return value;
  return new File([value], fileName ?? "blob", value);
}

export class FormData extends EntryList<string | File> {
  static {
    defineInterface(this, { show: showPairs });
  }

  constructor(form?: unknown) {
    if (form !== undefined) throw new TypeError("FormData takes no argument. Add each field with append.");
    super({ toValue });
  }
}

/** The form as a multipart body, whose type holds the boundary. */
export function encodeForm(form: FormData): Blob {
  const boundary = `form-${callHost<string>("crypto.randomUUID")}`;
  const quote = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const withCrlf = (text: string): string => text.replace(/\r\n?|\n/g, "\r\n");
  const parts = form[PAIRS]().flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(withCrlf(name))}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${withCrlf(value)}\r\n`];
    return [
      `${head}; filename=${quote(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}\r\n\r\n`,
      value,
      "\r\n",
    ];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

export async function decodeForm(bytes: Uint8Array, contentType: string): Promise<FormData> {
  type Field = [name: string, value: string | { name: string; type: string; bytes: Uint8Array }];
  const form = new FormData();
  for (const [name, value] of await requestHost<Field[]>("web.parseForm", bytes, contentType)) {
    form.append(name, typeof value === "string" ? value : new File([value.bytes], value.name, value));
  }
  return form;
}
