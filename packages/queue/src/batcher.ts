import { coalesce } from "@fnq/protocol";
import type { Argument } from "./store.ts";

/** One script call should not hold Redis for long. */
const MAX_CHARS = 4 * 1024 * 1024;
const MAX_CALLS = 1000;

interface Call<Answer> {
  args: Argument[];
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** Joins the calls of one turn of the event loop. `send` gets their arguments end to end, and gives an answer for each. */
export function batcher<Answer>(send: (args: Argument[]) => Promise<Answer[]>): (args: Argument[]) => Promise<Answer> {
  const sendNow = (calls: Call<Answer>[]): void => {
    send(calls.flatMap(({ args }) => args)).then(
      (answers) => calls.forEach(({ resolve }, index) => resolve(answers[index] as Answer)),
      (error) => calls.forEach(({ reject }) => reject(error)),
    );
  };
  const add = coalesce<Call<Answer>>((calls) => {
    let [start, chars] = [0, 0];
    for (const [index, { args }] of calls.entries()) {
      for (const argument of args) chars += typeof argument === "string" ? argument.length : 0;
      if (chars < MAX_CHARS && index - start < MAX_CALLS && index < calls.length - 1) continue;
      sendNow(calls.slice(start, index + 1));
      [start, chars] = [index + 1, 0];
    }
  });
  return (args) => new Promise((resolve, reject) => add({ args, resolve, reject }));
}
