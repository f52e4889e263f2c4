// Loaded into a runner before its own code. It makes seccomp() fail there, as it does on a kernel that has none.
import koffi from "koffi";

const seccomp = process.arch === "x64" ? 317 : 277;
// If the call's number is seccomp's, answer ENOSYS. Otherwise allow it.
const filter = new Uint32Array([0x20, 0, 0x01000015, seccomp, 0x06, 0x50026, 0x06, 0x7fff0000]);
const program = koffi.pointer(koffi.struct({ length: "uint16_t", instructions: "void *" }));
const libc = koffi.load(null);
libc.func("int prctl(int, long, long, long, long)")(38, 1, 0, 0, 0);
libc.func("syscall", "long", ["long", "long", "long", program])(seccomp, 1, 0, { length: 4, instructions: filter });
