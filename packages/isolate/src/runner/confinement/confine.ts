// The second wall. Code that escapes from V8 has all of its runner's powers, and a runner has its worker's user: it
// could read the worker's keys from /proc. But a runner that has loaded its code needs no file, socket or process. So it
// gives them up, with a seccomp filter that covers every thread, needs no privilege and cannot be removed.
import { getSystemErrorName } from "node:util";
import type * as Koffi from "koffi";
import {
  type Architecture,
  ARCHITECTURES,
  type Instruction,
  noRingsFilter,
  numberOf,
  runnerFilter,
} from "./seccomp-filter.ts";

declare function require(name: "koffi"): typeof Koffi;

const PR_SET_NO_NEW_PRIVS = 38;
const SECCOMP_SET_MODE_FILTER = 1;
const ALL_THREADS = 1;

function assemble(filter: Instruction[]): Buffer {
  const program = Buffer.alloc(8 * filter.length);
  filter.forEach(([code, ifTrue, ifFalse, operand], index) => {
    const at = program.writeUInt8(ifFalse, program.writeUInt8(ifTrue, program.writeUInt16LE(code, 8 * index)));
    program.writeUInt32LE(operand, at);
  });
  return program;
}

/** Confines this Linux process, or throws. It must be called before the event loop starts. */
export function confine(): void {
  if (!(process.arch in ARCHITECTURES)) throw new Error(`there is no filter for ${process.arch}`);
  const architecture = process.arch as Architecture;
  // Loaded here, so that a runner that is not to be confined does not depend on it.
  const koffi = require("koffi");
  const self = koffi.load(null);
  const check = (name: string, status: number): void => {
    if (status !== 0)
      throw new Error(`${name} failed with ${status === -1 ? getSystemErrorName(-koffi.errno()) : status}`);
  };

  const program = koffi.pointer(koffi.struct({ length: "uint16_t", instructions: "void *" }));
  const syscall = self.func("syscall", "long", ["long", "long", "long", program]);
  const install = (filter: Instruction[]): void => {
    const given = { length: filter.length, instructions: assemble(filter) };
    check("seccomp", syscall(numberOf("seccomp", architecture), SECCOMP_SET_MODE_FILTER, ALL_THREADS, given));
  };
  check("prctl", self.func("int prctl(int, long, long, long, long)")(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));

  // The event loop has an io_uring ring, through which files and sockets can be opened out of a filter's sight. With
  // new rings refused, libuv makes the loop's kernel state again without one, and then all use of rings can be refused.
  install(noRingsFilter(architecture));
  check("uv_loop_fork", self.func("int uv_loop_fork(void *)")(self.func("void *uv_default_loop()")()));
  install(runnerFilter(architecture, process.pid));
}
