// Runs the filter as the kernel would, so that the architecture which this machine does not have is checked too.
import { describe, expect, test } from "vitest";
import { ARCHITECTURES, runnerFilter } from "./seccomp-filter.ts";

const PID = 77;
const ANSWERS = { 0x7fff0000: "allowed", 0x50001: "EPERM" };

function answerTo(filter, audit, number, argument = 0) {
  const fields = { 0: number, 4: audit, 16: argument };
  for (let at = 0, loaded = 0; ; at++) {
    const [code, ifTrue, ifFalse, operand] = filter[at];
    if (code === 0x06) return ANSWERS[operand] ?? "other";
    if (code === 0x20) loaded = fields[operand];
    else at += (code === 0x15 ? loaded === operand : loaded & operand) ? ifTrue : ifFalse;
  }
}

describe.each([
  ["x64", { futex: 202, clone: 56, kill: 62, refused: [2, 257, 41, 42, 57, 59, 101, 310, 426, 0x40000000] }],
  ["arm64", { futex: 98, clone: 220, kill: 129, refused: [56, 437, 198, 203, 221, 117, 270, 426] }],
])("on %s", (architecture, { futex, clone, kill, refused }) => {
  const filter = runnerFilter(architecture, PID);
  const call = (number, argument) => answerTo(filter, ARCHITECTURES[architecture].audit, number, argument);

  test("threads and signals to itself are allowed, and files, sockets and other processes are not", () => {
    expect([call(futex), call(clone, 0x3d0f00), call(kill, PID)]).toEqual(Array(3).fill("allowed"));
    const others = [call(clone, 17), call(kill, 0), call(kill, PID + 1), ...refused.map((number) => call(number))];
    expect(new Set(others)).toEqual(new Set(["EPERM"]));
  });

  test("32-bit calls are refused", () => {
    expect(answerTo(filter, 0x40000003, futex)).toBe("EPERM");
  });

  test("every jump fits in its byte", () => {
    expect(Math.max(...filter.flatMap(([, ifTrue, ifFalse]) => [ifTrue, ifFalse]))).toBeLessThan(256);
  });
});
