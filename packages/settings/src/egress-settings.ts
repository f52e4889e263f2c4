import { MiB } from "@fnq/protocol";
import { z } from "zod";
import { integer } from "./setting-types.ts";

/** The settings of where runs may connect, and how. */
export const egressSettings = {
  EGRESS_ALLOWLIST: z
    .string()
    .default("*")
    .describe(
      "Where runs may connect: `host`, `*.suffix`, addresses and CIDR ranges, each with an optional `:port`. `*` is any public address; empty is nothing.",
    ),
  EGRESS_CONNECTIONS: integer(256)
    .default(1536)
    .describe("A worker's open requests and sandbox sockets. A tenant that has its share of them waits."),
  EGRESS_MEMORY_MB: integer(16)
    .default(192)
    .describe("The unanswered requests and unread responses that a worker holds. One tenant may have up to half."),
  HTTPS_PROXY: z.string().optional().describe("The proxy for a worker's connections, other than plain HTTP."),
  HTTP_PROXY: z.string().optional().describe("The proxy for plain HTTP, and for the rest if `HTTPS_PROXY` is not set."),
  NO_PROXY: z.string().optional().describe("Domains, addresses and CIDR ranges to connect to without a proxy."),
  https_proxy: z.string().optional().describe("Takes the place of `HTTPS_PROXY`."),
  http_proxy: z.string().optional().describe("Takes the place of `HTTP_PROXY`."),
  no_proxy: z.string().optional().describe("Takes the place of `NO_PROXY`."),
  IVM_MAX_FETCH_URL_LENGTH: integer(1).default(8192).describe("The longest URL that a run may fetch, in characters."),
  IVM_MAX_FETCH_RESPONSE_CHARS: integer(1)
    .default(16_000_000)
    .describe("The longest response that a run may read as text."),
  IVM_MAX_FETCH_RESPONSE_BYTES: integer(1)
    .default(32 * MiB)
    .describe("The largest response, after decompression."),
};
