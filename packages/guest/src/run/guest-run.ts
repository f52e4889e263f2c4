import type { Binding, Callable, GuestFailure, GuestLimits, ProgramRuntime, ReuseGuards } from "@fnq/engine";
import type { LogSink } from "./console.ts";
import { bind, defineGlobals, parseInputs } from "./inputs.ts";
import { isObject } from "./json.ts";
import { parse, Promise } from "./primordials.ts";
import { serialize } from "./result.ts";
import { describeThrown } from "./thrown.ts";

/** What a program's source evaluates to. */
export type ProgramFactory = (runtime: ProgramRuntime) => Promise<unknown>;

/** What a guest is given for one run. */
export interface GuestPayload {
  /** An agent's function takes `context` and may be a generator. */
  isAgent: boolean;
  inputs: string[];
  /** JSON text of the variables. */
  env: string;
  /** JSON text of the program's bindings. */
  bindings: string;
  limits: GuestLimits;
}

/** What differs between engines. */
export interface GuestEngine {
  guards?: ReuseGuards;
  log(text: string): void;
  require(specifier: string): unknown;
  /** Resolves to the module's namespace. */
  import(specifier: string): Promise<object>;
  /** Gives the code `tools` and `apis`. It is called only for a request that has either. */
  offer(callable: Callable): void;
  yield(json: string): Promise<unknown>;
  succeed(json: string | undefined): void;
  fail(failure: GuestFailure): void;
}

/** A value, and the place in the author's code that it passed. */
interface Mark {
  offset: number;
  value: unknown;
}

const offsetOf = (mark: Mark | undefined, value: unknown): number | undefined =>
  mark && mark.value === value ? mark.offset : undefined;

function isGenerator(value: unknown): value is AsyncGenerator<unknown, unknown> {
  const tag = isObject(value) && (value as { [Symbol.toStringTag]?: unknown })[Symbol.toStringTag];
  return tag === "AsyncGenerator" || tag === "Generator";
}

/** One run of the author's function, from its inputs to its one outcome. */
export class GuestRun implements LogSink {
  consoleCounters: Map<string, number> | undefined;
  readonly #payload: GuestPayload;
  readonly #engine: GuestEngine;
  #ended = false;
  #logged = 0;
  /** The last value that a `return` or a `throw` of the author's gave, and where that statement is. */
  #mark: Mark | undefined;
  /** The last rejection that the author awaited, and where it was awaited first. */
  #rejection: Mark | undefined;

  constructor(payload: GuestPayload, engine: GuestEngine) {
    this.#payload = payload;
    this.#engine = engine;
  }

  get ended(): boolean {
    return this.#ended;
  }

  get logRoom(): number {
    // The host cuts the log itself. One character more than the limit tells it that there was more.
    return this.#ended ? 0 : this.#payload.limits.stdoutChars + 1 - this.#logged;
  }

  log(text: string): void {
    // Formatting the text may have logged too, or ended the run.
    const room = this.logRoom;
    if (room <= 0) return;
    this.#logged += text.length;
    this.#engine.log(text.length > room ? text.slice(0, room) : text);
  }

  /** Ends the run because of something thrown, by its function or by a callback. */
  threw(thrown: unknown): void {
    const described = describeThrown(thrown);
    const offset = offsetOf(this.#mark, thrown) ?? offsetOf(this.#rejection, thrown);
    let code: GuestFailure["code"] =
      described.name === "ImportNotAllowedError" ? "import_not_allowed" : "runtime_error";
    if (described.name === "RangeError" && described.message === "Array buffer allocation failed")
      code = "memory_limit";
    this.#fail({ ...described, code, offset });
  }

  async start(factory: ProgramFactory): Promise<void> {
    try {
      const { isAgent, inputs: layers, env, bindings } = this.#payload;
      const inputs = parseInputs(layers, env);
      if (inputs.callable) this.#engine.offer(inputs.callable);
      if (inputs.globals) defineGlobals(inputs.globals);
      const entry = await factory(this.#runtime(bind(parse(bindings) as Binding[], inputs, layers)));
      if (typeof entry !== "function") {
        const message = "The default export must be a function.";
        return this.#fail({ code: "runtime_error", name: "TypeError", message, offset: this.#mark?.offset });
      }
      let value: unknown = await entry(inputs.params, isAgent ? inputs.context : inputs.env);
      if (isAgent && isGenerator(value)) value = await this.#drain(value);
      const json = this.#serialize(value, "result");
      if (this.#end()) this.#engine.succeed(json);
    } catch (thrown) {
      this.threw(thrown);
    }
  }

  async #drain(generator: AsyncGenerator<unknown, unknown>): Promise<unknown> {
    while (!this.#ended) {
      const { done, value } = await generator.next();
      if (done) return value;
      const json = this.#serialize(value, "yielded value");
      if (!this.#ended) await this.#engine.yield(json ?? "null");
    }
    return undefined;
  }

  #serialize(value: unknown, root: string): string | undefined {
    const offset = this.#mark?.offset;
    const { json, failure } = serialize(value, root, this.#payload.limits);
    if (failure) this.#fail({ ...failure, offset });
    return json;
  }

  #runtime(refs: unknown[]): ProgramRuntime {
    const mark = (offset: number, value: unknown): unknown => {
      this.#mark = { offset, value };
      return value;
    };
    return {
      refs,
      mark,
      watch: (offset, value) => {
        // The `then` of any other kind of promise may start work, and must be called only once.
        if (value instanceof Promise && value.constructor === Promise) {
          value.catch((reason: unknown) => {
            if (offsetOf(this.#rejection, reason) === undefined) this.#rejection = { offset, value: reason };
          });
        }
        return value;
      },
      guards: this.#engine.guards,
      require: (specifier) => this.#engine.require(specifier),
      import: async (specifier) => this.#engine.import(specifier),
      link: async (specifier, names, offset) => {
        try {
          const namespace = await this.#engine.import(specifier);
          const missing = names.find((name) => !(name in namespace));
          if (missing !== undefined)
            throw new SyntaxError(`The module "${specifier}" has no export named "${missing}".`);
          return namespace;
        } catch (thrown) {
          throw mark(offset, thrown);
        }
      },
    };
  }

  #fail(failure: GuestFailure): void {
    if (this.#end()) this.#engine.fail(failure);
  }

  /** Ends the run, and says whether it was still going. A run has one outcome, so only the first caller reports. */
  #end(): boolean {
    return !this.#ended && (this.#ended = true);
  }
}
