// The system calls that a confined runner may make, and the BPF program with which the kernel checks them.
import { constants } from "node:os";

export const ARCHITECTURES = {
  x64: { audit: 0xc000003e, column: 0 },
  arm64: { audit: 0xc00000b7, column: 1 },
} as const;
export type Architecture = keyof typeof ARCHITECTURES;

/** A system call's number on x86_64, and on aarch64 if it exists there. */
type Numbers = [x64: number, arm64?: number];

/** Calls that touch only the process's own memory, threads and clocks, and the descriptors that it already has. */
const HARMLESS: Record<string, Numbers> = {
  futex: [202, 98],
  read: [0, 63],
  write: [1, 64],
  readv: [19, 65],
  writev: [20, 66],
  pread64: [17, 67],
  close: [3, 57],
  fstat: [5, 80],
  epoll_ctl: [233, 21],
  epoll_wait: [232],
  epoll_pwait: [281, 22],
  mmap: [9, 222],
  munmap: [11, 215],
  mremap: [25, 216],
  mprotect: [10, 226],
  pkey_mprotect: [329, 288],
  madvise: [28, 233],
  brk: [12, 214],
  set_robust_list: [273, 99],
  rseq: [334, 293],
  sched_yield: [24, 124],
  sched_getaffinity: [204, 123],
  sched_getparam: [143, 121],
  sched_getscheduler: [145, 120],
  getcpu: [309, 168],
  getcwd: [79, 17],
  getpid: [39, 172],
  gettid: [186, 178],
  getrandom: [318, 278],
  getrusage: [98, 165],
  clock_gettime: [228, 113],
  clock_getres: [229, 114],
  clock_nanosleep: [230, 115],
  nanosleep: [35, 101],
  gettimeofday: [96, 169],
  rt_sigaction: [13, 134],
  rt_sigprocmask: [14, 135],
  rt_sigreturn: [15, 139],
  sigaltstack: [131, 132],
  restart_syscall: [219, 128],
  exit: [60, 93],
  exit_group: [231, 94],
};

const SPECIAL = {
  clone: [56, 220],
  clone3: [435, 435],
  kill: [62, 129],
  tgkill: [234, 131],
  prctl: [157, 167],
  seccomp: [317, 277],
  io_uring_setup: [425, 425],
} satisfies Record<string, Numbers>;

export const numberOf = (name: keyof typeof SPECIAL, architecture: Architecture): number =>
  SPECIAL[name][ARCHITECTURES[architecture].column];

const CLONE_THREAD = 0x10000;
const PR_SET_NAME = 15;

/** Classic BPF. A jump skips `ifTrue` or `ifFalse` instructions. */
export type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number];

/** Offsets in the kernel's `seccomp_data`. Of the first argument, only the low half is read: each one here is an int. */
const FIELDS = { number: 0, architecture: 4, firstArgument: 16 };
const load = (field: keyof typeof FIELDS): Instruction => [0x20, 0, 0, FIELDS[field]];
const answer = (action: number): Instruction => [0x06, 0, 0, action];
const ifEqual = (value: number, ...then: Instruction[]): Instruction[] => [[0x15, 0, then.length, value], ...then];
const ifBitSet = (bit: number, ...then: Instruction[]): Instruction[] => [[0x45, 0, then.length, bit], ...then];

const ALLOW = answer(0x7fff0000);
const REFUSE = answer(0x50000 | constants.errno.EPERM);
/** Tells a library to use an older call instead. */
const NOT_IMPLEMENTED = answer(0x50000 | constants.errno.ENOSYS);

/** Refuses all but the calls above, new threads and their names, and signals to `pid` itself. */
export function runnerFilter(architecture: Architecture, pid: number): Instruction[] {
  const { audit, column } = ARCHITECTURES[architecture];
  const onlyIf = (name: keyof typeof SPECIAL, test: Instruction[]): Instruction[] =>
    ifEqual(numberOf(name, architecture), load("firstArgument"), ...test, REFUSE);
  const harmless = Object.values(HARMLESS).flatMap((numbers) => numbers[column] ?? []);
  return [
    // A process can also make the calls of its architecture's 32-bit form, whose numbers mean other things.
    load("architecture"),
    ...ifEqual(
      audit,
      load("number"),
      ...harmless.flatMap((number) => ifEqual(number, ALLOW)),
      ...onlyIf("clone", ifBitSet(CLONE_THREAD, ALLOW)),
      // Its flags are behind a pointer, which a filter cannot follow.
      ...ifEqual(numberOf("clone3", architecture), NOT_IMPLEMENTED),
      ...onlyIf("kill", ifEqual(pid, ALLOW)),
      ...onlyIf("tgkill", ifEqual(pid, ALLOW)),
      ...onlyIf("prctl", ifEqual(PR_SET_NAME, ALLOW)),
    ),
    REFUSE,
  ];
}

/** Refuses new io_uring rings, and nothing else. */
export function noRingsFilter(architecture: Architecture): Instruction[] {
  return [load("number"), ...ifEqual(numberOf("io_uring_setup", architecture), NOT_IMPLEMENTED), ALLOW];
}
