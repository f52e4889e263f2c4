import type { Run } from "@fnq/protocol";

export interface Answer<Body> {
  status: number;
  headers: Headers;
  text: string;
  body: Body;
}

type HeaderMap = Record<string, string>;

/** The API as a caller with nothing but HTTP sees it. */
export class Http {
  readonly url: string;
  readonly #headers: HeaderMap;

  constructor(url: string, headers: HeaderMap = {}) {
    this.url = url;
    this.#headers = headers;
  }

  /** An object is sent as JSON, and text or bytes as they are. */
  async call<Body = Run>(
    method: string,
    path: string,
    body?: object | string,
    headers: HeaderMap = {},
  ): Promise<Answer<Body>> {
    const sent = typeof body === "object" && !(body instanceof Uint8Array) ? JSON.stringify(body) : body;
    const response = await fetch(this.url + path, {
      method,
      body: sent as string,
      headers: { ...this.#headers, ...headers },
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.includes("json");
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: (isJson ? JSON.parse(text) : undefined) as Body,
    };
  }

  run(request: object, headers?: HeaderMap): Promise<Run> {
    return this.#expect(200, "POST", "/v1/runs", request, headers);
  }

  submit(request: object, headers?: HeaderMap): Promise<Run> {
    return this.#expect(202, "POST", "/v1/runs?wait=false", request, headers);
  }

  get(id: string): Promise<Run> {
    return this.#expect(200, "GET", `/v1/runs/${id}`);
  }

  outcome(id: string): Promise<Run> {
    return this.#expect(200, "GET", `/v1/runs/${id}?wait=true`);
  }

  async batch(request: object, headers?: HeaderMap): Promise<Run[]> {
    return (await this.#expect<{ runs: Run[] }>(200, "POST", "/v1/batches", request, headers)).runs;
  }

  async #expect<Body = Run>(status: number, ...call: Parameters<Http["call"]>): Promise<Body> {
    const answer = await this.call<Body>(...call);
    if (answer.status !== status)
      throw new Error(`Expected HTTP ${status}, got ${answer.status}: ${answer.text.slice(0, 500)}`);
    return answer.body;
  }
}
