import { randomBytes } from "node:crypto";
import { linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { readSettings } from "@fnq/settings";
import { StartError } from "@fnq/settings/start-error";

function inDataDir<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new StartError(`DATA_DIR cannot be used: ${(error as Error).message}`);
  }
}

/** Makes the folder if need be, for its owner's eyes only, and returns its full path. */
export function openDataDir(path: string): string {
  inDataDir(() => mkdirSync(path, { recursive: true, mode: 0o700 }));
  return resolve(path);
}

/** The key that `fnq dev` keeps, so that the runs of an earlier start can still be read. */
export function keptEncryptionKey(dataDir: string): string[] {
  const path = join(dataDir, "encryption-key");
  const draft = `${path}.${process.pid}`;
  return inDataDir(() => {
    // A link appears whole or not at all, and never replaces a key that is there.
    writeFileSync(draft, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600, flush: true });
    try {
      linkSync(draft, path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    } finally {
      rmSync(draft);
    }
    const { ENCRYPTION_KEY } = readSettings({ ENCRYPTION_KEY: readFileSync(path, "utf8") });
    if (!ENCRYPTION_KEY) throw new Error(`${path} is empty`);
    return ENCRYPTION_KEY;
  });
}
