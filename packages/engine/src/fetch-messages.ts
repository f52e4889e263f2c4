// What a guest's `fetch` and the worker that serves it send each other.

export interface FetchRequest {
  url: string;
  method: string;
  headers: [string, string][];
  body?: string | Uint8Array;
  redirect: "follow" | "manual" | "error";
}

export interface BodyChunk {
  bytes: Uint8Array;
  last: boolean;
  /** The bytes as UTF-8, if they are all of a short body. Decoding them would take the guest a trip to its host. */
  text?: string;
  /** Set from the chunk at which the body has become too long to read as text: the error's message. */
  notAsText?: string;
}

export interface FetchHead {
  status: number;
  statusText: string;
  headers: [string, string][];
  url: string;
  redirected: boolean;
  /** The start of the body, when it came with the head. */
  first?: BodyChunk;
}

/** The arguments of `apis.execute`, with its body already serialised. */
export interface ApiCall {
  name: string;
  path: [string, string][];
  query: [string, string][];
  body?: { content: string | Uint8Array; type: string };
  /** For the whole call, with the reading of its reply. */
  timeoutMs?: number;
}

export interface ApiReply {
  /** For `fetch.read`, which gives the rest of the body. */
  id: number;
  status: number;
  /** Each name comes once. */
  headers: [string, string][];
  /** By its content type. Text that cannot be decoded is still given as bytes. */
  declaredAs: "json" | "text" | "bytes";
  isLatin1: boolean;
  first: BodyChunk;
}
