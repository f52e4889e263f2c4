// The request types are written out so that they can be published without zod. This fails to compile if they drift.
import type { BatchRequest as Validated } from "@fnq/protocol/schema";
import type { BatchRequest } from "./requests.ts";

type Fits<Narrow extends Wide, Wide> = Narrow;

export type SameFields = [
  Fits<Required<BatchRequest>, Required<Validated>>,
  Fits<Required<Validated>, Required<BatchRequest>>,
];
