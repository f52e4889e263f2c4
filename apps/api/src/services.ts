import type { Producer } from "@fnq/queue";
import type { Settings } from "@fnq/settings";
import type { Access } from "./access.ts";
import type { Checker } from "./checker.ts";
import type { OpenRequests } from "./open-requests.ts";
import type { Transfers } from "./transfers.ts";
import type { Wand } from "./wand/wand.ts";

/** What routes work with. */
export interface Services {
  settings: Settings;
  producer: Producer;
  access: Access;
  open: OpenRequests;
  transfers: Transfers;
  checker: Checker;
  /** Absent unless the operator has named a model. */
  wand: Wand | undefined;
}
