import type { Result } from "./stage.ts";

const [LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP] = [250, 420, 28, 44];

const COLOURS = { fnq: "#3b82c4", peer: "#8a8f98" };
/** The bars start here. Ratios differ a hundredfold, so the scale is logarithmic. */
const LEAST = 0.1;

/** A bar for each result, with a line for the baseline and a tick for each target. */
export function chart(results: Result[]): string {
  const targetOf = ({ target }: Result): number => (target && "atLeast" in target ? target.atLeast : 0);
  const most = Math.max(...results.flatMap((result) => [result.value, targetOf(result)]));
  const x = (times: number): number =>
    Math.round(LABEL_WIDTH + (BAR_WIDTH * Math.log(Math.max(times / LEAST, 1))) / Math.log(most / LEAST));
  const [width, height] = [LABEL_WIDTH + BAR_WIDTH + 70, TOP + results.length * ROW_HEIGHT + 12];
  const bars = results.map((result, index) => {
    const y = TOP + index * ROW_HEIGHT;
    const tick = `\n  <path d="M${x(targetOf(result))} ${y - 2}v23" stroke="#d9730d" stroke-width="2"/>`;
    return `  <text x="${LABEL_WIDTH - 10}" y="${y + 14}" text-anchor="end">${result.label}</text>
  <rect x="${LABEL_WIDTH}" y="${y}" width="${x(result.value) - LABEL_WIDTH}" height="19" fill="${COLOURS[result.bar ?? "fnq"]}"/>${result.target ? tick : ""}
  <text x="${x(Math.max(result.value, targetOf(result))) + 7}" y="${y + 14}">${Number(result.value.toPrecision(2))}x</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="13" fill="#222">
  <rect width="${width}" height="${height}" fill="#fff"/>
  <text x="12" y="22">Times better than a new isolate for each run (dashed), on a logarithmic scale. Orange: the target.</text>
${bars.join("\n")}
  <path d="M${x(1)} ${TOP - 8}V${height - 8}" stroke="#222" stroke-dasharray="4 3"/>
</svg>
`;
}
