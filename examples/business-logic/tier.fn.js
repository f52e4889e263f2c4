// The thresholds are params, so the business can change them without touching the code.
const tiers = params.tiers.toSorted((a, b) => a.from - b.from);
const reached = tiers.findLast((tier) => tier.from <= <score.result>);
const next = tiers.find((tier) => tier.from > <score.result>);

return { tier: reached.name, pointsToNext: next ? next.from - <score.result> : null };
