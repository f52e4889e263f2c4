export const WARNING_CODES = ["reference_left_as_text", "never_called", "work_dropped", "not_in_process_env"] as const;

/** Something that is probably a mistake, and does not fail the run. */
export interface Warning {
  code: (typeof WARNING_CODES)[number];
  message: string;
  line?: number;
  column?: number;
}
