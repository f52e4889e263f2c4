import type { Command } from "commander";
import { count } from "../count-option.ts";
import type { FunctionOptions } from "../function/options.ts";

export interface BatchOptions extends FunctionOptions {
  wholeItems?: boolean;
  concurrency?: number;
  batchSize: number;
}

/** These come on top of a function's own. */
export function addBatchOptions(command: Command): Command {
  return command
    .argument("[items]", "JSON Lines, each line the params of one run; - or none reads standard input")
    .option("--whole-items", 'each line is {"params": …, "blocks": …}')
    .option("--concurrency <count>", "the most lines that run at once", count)
    .option("--batch-size <count>", "the most lines sent to --url in one batch", count, 1000);
}
