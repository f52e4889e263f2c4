import { callHost, requestHost } from "../isolate/host.ts";
import { Blob, File } from "./blob.ts";
import { entriesOf, EntryList, toText } from "./entry-list.ts";

function toValue(value: unknown, fileName?: unknown): string | File {
  if (!(value instanceof Blob)) return toText(value);
  if (value instanceof File && fileName === undefined) return value;
  return new File([value], fileName ?? "blob", { type: value.type });
}

export class FormData extends EntryList<string | File> {
  constructor() {
    super({ toValue });
  }

  get [Symbol.toStringTag](): string {
    return "FormData";
  }
}

/** The form as a multipart body, whose type holds the boundary. */
export function encodeForm(form: FormData): Blob {
  const boundary = `form-${callHost<string>("crypto.randomUUID")}`;
  const quote = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const parts = entriesOf(form).flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(name)}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${value.replace(/\r\n?|\n/g, "\r\n")}\r\n`];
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
