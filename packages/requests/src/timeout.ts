import type { Profile } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";

type TimeoutSettings = Pick<Settings, "EXECUTION_TIMEOUT_FREE" | "EXECUTION_TIMEOUT_MAX">;

/** The timeout that a run gets, after its profile's default and floor and the operator's cap. */
export function effectiveTimeoutMs(profile: Profile, asked: number | undefined, settings: TimeoutSettings): number {
  const { byDefault, floor } = {
    workflow: { byDefault: settings.EXECUTION_TIMEOUT_FREE * 1000, floor: 1000 },
    tool: { byDefault: 10_000, floor: 1 },
    agent: { byDefault: 30_000, floor: 1 },
  }[profile];
  return Math.min(Math.max(Math.ceil(asked ?? byDefault), floor), settings.EXECUTION_TIMEOUT_MAX * 1000);
}
