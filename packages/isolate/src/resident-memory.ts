import { closeSync, openSync, readSync } from "node:fs";

/**
 * Reads the memory that a Linux process has to itself, without the program's files, which all runners share. The file
 * is opened once, as a confined runner can open none later.
 */
export class ResidentMemory {
  readonly #file: number;
  readonly #buffer = Buffer.alloc(4096);

  constructor(pid: number) {
    this.#file = openSync(`/proc/${pid}/status`, "r");
  }

  /** Zero once the process has ended. */
  bytes(): number {
    try {
      const status = this.#buffer.toString("latin1", 0, readSync(this.#file, this.#buffer, { position: 0 }));
      const kilobytes = (field: RegExp): number => Number(field.exec(status)?.[1] ?? 0);
      return 1024 * (kilobytes(/^VmRSS:\s*(\d+)/m) - kilobytes(/^RssFile:\s*(\d+)/m));
    } catch {
      return 0;
    }
  }

  close(): void {
    closeSync(this.#file);
  }
}
