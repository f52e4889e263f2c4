/** What one request may use. They let a platform give each of its customers a plan. */
export interface Limits {
  /** In place of `ISOLATE_MEMORY_MB` or `SANDBOX_MEMORY_MB`. */
  memoryMb?: number;
  /** The run's own CPU time. Waiting is free. */
  cpuMs?: number;
  /** Requests by `fetch` in an isolate, API calls and tool calls, together. */
  calls?: number;
  /** The most runs of this tenant that run at once, across the fleet. The latest request's value holds. */
  concurrency?: number;
  /** Entries like those of `EGRESS_ALLOWLIST`. A connection must pass both lists. */
  egress?: string[];
}
