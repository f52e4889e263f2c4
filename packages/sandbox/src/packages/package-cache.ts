import { createHash, randomUUID } from "node:crypto";
import {
  chmod,
  chown,
  mkdir,
  readdir,
  readFile,
  realpath,
  rename,
  rm,
  stat,
  utimes,
  writeFile,
} from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve as absolute } from "node:path";

const RENEW_MS = 30_000;
/** A claim that has not been renewed for this long is a dead worker's. */
const STALE_MS = 5 * RENEW_MS;

export interface HeldSet {
  folder: string;
  release(): Promise<void>;
}

/** Fills a folder, and resolves to the bytes that it put there. */
export type Fill = (folder: string, signal: AbortSignal) => Promise<number>;

export const cacheFolder = (configured: string | undefined): string =>
  absolute(configured ?? join(tmpdir(), `fnq-packages-${process.getuid?.()}`));

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });
const modifiedAt = async (path: string): Promise<number> => (await stat(path).catch(() => undefined))?.mtimeMs ?? 0;

/**
 * Installed sets on disk. Several workers may share the folder, so all that they need to know is in it:
 *
 *   sets/KEY/{files,size}   a set, which arrives whole by a rename
 *   claims/KEY.ID           a session is using that set, or installing it
 *   work/KEY.ID             a set on its way in or out
 */
export class PackageCache {
  readonly #folder: string;
  readonly #maxBytes: number;
  readonly #user: number | undefined;
  readonly #installs = new Map<string, { done: Promise<void>; wanted: number; abort: AbortController }>();

  /** `user` is the one that installers run as, if that is not the worker's. */
  constructor(folder: string, maxBytes: number, user: number | undefined) {
    this.#folder = folder;
    this.#maxBytes = maxBytes;
    this.#user = user;
  }

  /** The set's folder, which stays until it is released. Calls at one time share one `fill`. */
  async hold(identity: string, fill: Fill, signal: AbortSignal): Promise<HeldSet> {
    const key = createHash("sha256").update(identity).digest("hex").slice(0, 32);
    await this.#prepare();
    const set = join(this.#folder, "sets", key);
    const release = await this.#claim(`${key}.${randomUUID()}`);
    try {
      if (!(await modifiedAt(set))) await this.#join(key, fill, signal);
      await utimes(set, new Date(), new Date());
      return { folder: await realpath(join(set, "files")), release };
    } catch (error) {
      await release();
      throw error;
    }
  }

  /** Resolves when no install is going. */
  async settled(): Promise<void> {
    await Promise.allSettled([...this.#installs.values()].map(({ done }) => done));
  }

  async #prepare(): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o711 });
    // In a shared temporary directory, someone else could have put code there first.
    const { uid, mode } = await stat(this.#folder);
    if (uid !== process.getuid?.() || mode & 0o002) {
      throw new Error(`${this.#folder} must belong to the worker's user, and be closed to others (SANDBOX_CACHE_DIR).`);
    }
    for (const name of ["sets", "claims", "work"])
      await mkdir(join(this.#folder, name), { recursive: true, mode: 0o711 });
  }

  async #claim(name: string): Promise<() => Promise<void>> {
    const path = join(this.#folder, "claims", name);
    await writeFile(path, "");
    const renewal = setInterval(() => void utimes(path, new Date(), new Date()).catch(() => {}), RENEW_MS).unref();
    return async () => {
      clearInterval(renewal);
      // What cannot be tidied now is tidied at the next release.
      await remove(path)
        .then(() => this.#trim())
        .catch(() => {});
    };
  }

  /** An install goes on for as long as anyone wants it. */
  async #join(key: string, fill: Fill, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    let install = this.#installs.get(key);
    if (install?.abort.signal.aborted) return install.done.catch(() => {}).then(() => this.#join(key, fill, signal));
    if (!install) {
      const abort = new AbortController();
      const done = this.#install(key, fill, abort.signal).finally(() => this.#installs.delete(key));
      this.#installs.set(key, (install = { done, wanted: 0, abort }));
    }
    const shared = install;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const leave = (): void => {
      if (--shared.wanted === 0) shared.abort.abort();
      reject(signal.reason);
    };
    shared.wanted++;
    shared.done.then(resolve, reject);
    signal.addEventListener("abort", leave);
    await promise.finally(() => signal.removeEventListener("abort", leave));
  }

  async #install(key: string, fill: Fill, signal: AbortSignal): Promise<void> {
    const set = join(this.#folder, "sets", key);
    if (await modifiedAt(set)) return;
    const name = `${key}.${randomUUID()}`;
    const release = await this.#claim(name);
    const work = join(this.#folder, "work", name);
    try {
      const files = join(work, "files");
      await mkdir(files, { recursive: true });
      await chmod(work, 0o711);
      if (this.#user !== undefined) await chown(files, this.#user, this.#user);
      await writeFile(join(work, "size"), String(await fill(await realpath(files), signal)));
      await rename(work, set).catch(async (error: unknown) => {
        // Another worker may have been quicker.
        if (!(await modifiedAt(set))) throw error;
      });
    } finally {
      await remove(work);
      await release();
    }
  }

  /** Removes what dead workers left, and then the sets that have gone unused for longest, down to the bound. */
  async #trim(): Promise<void> {
    const path = (...names: string[]): string => join(this.#folder, ...names);
    const unfinished = await readdir(path("work"));
    const sets = await Promise.all(
      (await readdir(path("sets"))).map(async (key) => ({
        key,
        usedAt: await modifiedAt(path("sets", key)),
        size: Number(await readFile(path("sets", key, "size"), "utf8").catch(() => 0)),
      })),
    );
    const claims: string[] = [];
    for (const name of await readdir(path("claims"))) {
      if (Date.now() - (await modifiedAt(path("claims", name))) < STALE_MS) claims.push(name);
      else await remove(path("claims", name));
    }
    for (const name of unfinished) if (!claims.includes(name)) await remove(path("work", name));

    let total = sets.reduce((sum, { size }) => sum + size, 0);
    for (const { key, size } of sets.sort((a, b) => a.usedAt - b.usedAt)) {
      if (total <= this.#maxBytes) return;
      if ((await readdir(path("claims"))).some((name) => name.startsWith(key))) continue;
      const leaving = path("work", `${key}.${randomUUID()}`);
      await rename(path("sets", key), leaving);
      await remove(leaving);
      total -= size;
    }
  }
}
