import type { Compiler } from "@fnq/compiler";
import type { Producer } from "@fnq/queue";
import type { Settings } from "@fnq/settings";
import type { Access } from "./access.ts";
import type { OpenRequests } from "./open-requests.ts";
import type { Transfers } from "./transfers.ts";

/** What routes work with. */
export interface Services {
  settings: Settings;
  producer: Producer;
  access: Access;
  open: OpenRequests;
  transfers: Transfers;
  /** For the save-time check only. A run is compiled by its worker. */
  compiler: Compiler;
}
