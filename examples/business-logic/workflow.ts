import type { Fnq } from "fnq/client";
import { beginWorkflow } from "../steps.ts";

const tiers = [
  { name: "casual", from: 0 },
  { name: "regular", from: 50 },
  { name: "champion", from: 85 },
];

const histories = {
  "member-1": { memberMonths: 26, rides: [{ km: 48 }, { km: 35 }, { km: 22 }] },
  "member-2": { memberMonths: 9, rides: [{ km: 30 }, { km: 18, late: true }, { km: 12 }] },
  "member-3": { memberMonths: 1, rides: [] },
};

/** history → score → tier → a choice, with one execution for each member, all at once. */
export function rewardMembers(fnq: Fnq): Promise<unknown> {
  return Promise.all(
    Object.entries(histories).map(async ([member, history]) => {
      const step = beginWorkflow(fnq, import.meta.dirname);
      // The output of a block that is not a function, such as an agent, goes in `blocks`.
      const score = await step<number>("score", { blocks: { history } });
      const { tier, pointsToNext } = await step<{ tier: string; pointsToNext: number | null }>("tier", {
        params: { tiers },
      });
      const message = pointsToNext === null ? "Your next month is free." : `${pointsToNext} points to the next tier.`;
      return { member, score, tier, message };
    }),
  );
}
