import { MiB } from "@fnq/protocol";
import { z } from "zod";
import { integer } from "./setting-types.ts";

/** The settings of what runs may reach. */
export const egressSettings = {
  EGRESS_ALLOWLIST: z
    .string()
    .default("*")
    .describe(
      "What runs may reach: `host`, `*.suffix`, addresses and CIDR ranges, each with an optional `:port`. `*` is any public address; empty is nothing.",
    ),
  IVM_MAX_FETCH_URL_LENGTH: integer(1).default(8192).describe("The longest URL that a run may fetch, in characters."),
  IVM_MAX_FETCH_RESPONSE_CHARS: integer(1)
    .default(16_000_000)
    .describe("The longest response that a run may read as text."),
  IVM_MAX_FETCH_RESPONSE_BYTES: integer(1)
    .default(32 * MiB)
    .describe("The largest response, after decompression."),
};
