import { flag } from "./setting-types.ts";

/** The settings of the sandboxes, which run Python and imports. */
export const sandboxSettings = {
  E2B_ENABLED: flag.default(false).describe("Runs Python and imports in E2B."),
  LOCAL_SANDBOX_ENABLED: flag
    .optional()
    .describe(
      "Runs Python and imports under bubblewrap. Off, except in `fnq dev` and `fnq run`. E2B wins when both are on.",
    ),
};
