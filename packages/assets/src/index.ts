import { join } from "node:path";

/** The path of a built file. In the published package this module is itself bundled into `dist/lib`. */
export function distFile(name: string): string {
  return import.meta.filename.endsWith(".ts")
    ? join(import.meta.dirname, "../../../dist", name)
    : join(import.meta.dirname, "..", name);
}
