import { readSettings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";
import { createLogger } from "@fnq/telemetry";
import { type Role, Service } from "./service.ts";
import { tuneV8 } from "./tune-v8.ts";

export type { Role };

/** Runs a role until a signal stops it, and then ends the process. */
export async function serve(role: Role): Promise<never> {
  tuneV8();
  const settings = readSettings(process.env);
  const logger = await createLogger(settings);
  const stop = Promise.withResolvers<void>();
  // The handlers stay, so that a second signal does not cut the drain short: npm passes on each that it gets.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop.resolve());

  const service = new Service(role, settings, logger);
  try {
    await Promise.race([service.start((message) => stop.reject(new StartError(message))), stop.promise]);
    await stop.promise;
  } catch (error) {
    await service.close(0);
    throw error;
  }

  const drainTimeoutMs = settings.DRAIN_TIMEOUT_MS ?? (role === "dev" ? 3000 : settings.EXECUTION_TIMEOUT_MAX * 1000);
  logger.info({ drainTimeoutMs }, "Stopping");
  await service.close(drainTimeoutMs);
  logger.info("Stopped");
  process.exit(0);
}
