import type { Argument } from "./redis/scripts.ts";

/** One script call should not hold Redis for long. */
const MAX_CHARS = 4 * 1024 * 1024;
const MAX_CALLS = 1000;

interface Call<Answer> {
  args: Argument[];
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/**
 * Joins calls into one round trip. A lone call goes in the same turn of the event loop, and those that
 * arrive while one is out go together after it. `send` gets their arguments end to end, and gives an answer for each.
 */
export function batcher<Answer>(send: (args: Argument[]) => Promise<Answer[]>): (args: Argument[]) => Promise<Answer> {
  const waiting: Call<Answer>[] = [];
  let busy = false;

  async function sendNext(): Promise<void> {
    const args: Argument[] = [];
    let [count, chars] = [0, 0];
    for (const call of waiting) {
      for (const argument of call.args) {
        args.push(argument);
        if (typeof argument === "string") chars += argument.length;
      }
      if (++count === MAX_CALLS || chars > MAX_CHARS) break;
    }
    const calls = waiting.splice(0, count);
    try {
      const answers = await send(args);
      calls.forEach(({ resolve }, index) => resolve(answers[index] as Answer));
    } catch (error) {
      for (const { reject } of calls) reject(error);
    }
    busy = waiting.length > 0;
    if (busy) setImmediate(sendNext);
  }

  return (args) =>
    new Promise((resolve, reject) => {
      waiting.push({ args, resolve, reject });
      if (!busy) setImmediate(sendNext);
      busy = true;
    });
}
