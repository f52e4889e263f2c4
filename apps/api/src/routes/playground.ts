import { hash, randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { distFile } from "@fnq/assets";
import type { FastifyInstance } from "fastify";
import type { Services } from "../services.ts";

const ASSET_TYPES = {
  "main.js": "text/javascript; charset=utf-8",
  "style.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

const HEADERS = { "x-content-type-options": "nosniff", "referrer-policy": "no-referrer" };

/** The nonce is for the one style sheet that the editor makes at run time. No script may have one. */
const policy = (nonce: string): string =>
  [
    "default-src 'none'",
    "script-src 'self'",
    `style-src 'self' 'nonce-${nonce}'`,
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; ");

/** Reads a built file on first use, so that an API whose page nobody opens never pays for it. */
function builtFile(name: string): () => Promise<{ text: string; etag: string }> {
  let file: { text: string; etag: string } | undefined;
  return async () => {
    if (file) return file;
    const text = await readFile(distFile(`playground/${name}`), "utf8");
    return (file = { text, etag: `"${hash("sha256", text, "base64url")}"` });
  };
}

/** The page holds nothing private and needs no key. What it asks of the API does. */
export function servePlayground(app: FastifyInstance, { wand }: Services): void {
  const page = builtFile("index.html");
  app.get("/", async (_, reply) => {
    const { text } = await page();
    const nonce = randomBytes(16).toString("base64");
    return reply
      .headers({ ...HEADERS, "content-security-policy": policy(nonce), "cache-control": "no-store" })
      .type("text/html; charset=utf-8")
      .send(text.replace("{{nonce}}", nonce).replace("{{wand}}", String(wand !== undefined)));
  });

  for (const [name, type] of Object.entries(ASSET_TYPES)) {
    const asset = builtFile(name);
    app.get(`/playground/${name}`, async ({ headers }, reply) => {
      const { text, etag } = await asset();
      void reply.headers({ ...HEADERS, etag, "cache-control": "no-cache" });
      return headers["if-none-match"]?.includes(etag) ? reply.code(304).send() : reply.type(type).send(text);
    });
  }
}
