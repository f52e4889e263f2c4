import { Lines } from "@fnq/compiler";
import { type Egress, RunNetwork } from "@fnq/egress";
import {
  type ApiCall,
  type EngineResult,
  type FetchRequest,
  resultTooLargeMessage,
  type RunHost,
  type Stop,
  type LoadedRun,
} from "@fnq/engine";
import type { CallRecord, EngineName, Outcome, RunError, RunEvent } from "@fnq/protocol";
import type { Settings } from "@fnq/settings";
import { CallLog } from "./call-log.ts";
import { presentable } from "./secrets/diagnostics.ts";
import { Secrets } from "./secrets/secrets.ts";
import { Transcript } from "./secrets/transcript.ts";
import { checkToolCall } from "./tool-input.ts";

/** What `limits.calls` is for an agent function whose request has none. */
const AGENT_CALLS = 50;

/** What the executor's caller provides: all that needs Redis, or a terminal. */
export interface RunHooks {
  readonly stop: Stop;
  /** The run may be repeated even after it has called out. */
  readonly retrySafe?: boolean;
  /** Awaited each time before the run does something that the outside can see. If it rejects, that is not done. */
  beforeCallOut?(): Promise<void>;
  /** Awaited before the run starts again. Resolves to whether it may. */
  beforeRepeat?(): Promise<boolean>;
  /**
   * Asks the caller, in the order in which the code made its calls. `input` and `result` are JSON text. The promises
   * resolve in the order in which the code must get the answers. One may never settle, and none rejects.
   */
  callTool?(name: string, input: string): Promise<{ result: string } | { error: string }>;
  /** Whether the run is waiting for something other than this machine's CPU. */
  waiting?(waiting: boolean): void;
  /** Gets what a longer run shows along the way. After a repeat, offsets and indexes start again from zero. */
  emit?(event: RunEvent): void;
}

/** Everything about one run that lies between its engine and its caller: logs, secrets, yields and calls out. */
export class HostedRun implements RunHost {
  readonly stop: Stop;
  readonly #run: LoadedRun;
  readonly #hooks: RunHooks;
  readonly #settings: Settings;
  readonly #egress: Egress;
  readonly #secrets: Secrets;
  #transcript: Transcript;
  #yielded: string[] = [];
  #yieldedBytes = 0;
  #network: RunNetwork | undefined;
  #calls: CallLog | undefined;
  #callOut: Promise<void> | undefined;

  constructor(run: LoadedRun, hooks: RunHooks, settings: Settings, egress: Egress) {
    this.stop = hooks.stop;
    this.#run = run;
    this.#hooks = hooks;
    this.#settings = settings;
    this.#egress = egress;
    this.#secrets = new Secrets(run.credentials);
    this.#transcript = new Transcript(this.#secrets, settings.MAX_STDOUT_CHARS);
  }

  waiting(waiting: boolean): void {
    this.#hooks.waiting?.(waiting);
  }

  log(text: string): void {
    const offset = this.#transcript.length;
    const added = this.#transcript.append(text);
    if (added) this.#hooks.emit?.({ type: "log", offset, text: added });
  }

  /** Resolves once it is on record that the run has called out. */
  callOut(): Promise<void> {
    return (this.#callOut = this.#hooks.beforeCallOut?.() ?? Promise.resolve());
  }

  /** The arguments come from a guest. Wrong ones make this reject, and harm nothing. */
  async request(operation: string, [first, second]: unknown[]): Promise<unknown> {
    const isAgent = this.#run.spec.profile === "agent";
    if (isAgent && operation === "yield") return this.#yield(String(first));
    if (operation === "tools.call") return this.#callTool(String(first), String(second));
    if (operation === "apis.execute") return this.#openNetwork().callApi(first as ApiCall);
    if (!isAgent && operation === "fetch.start")
      return this.#openNetwork().start(Number(first), second as FetchRequest);
    if (operation === "fetch.read") return this.#openNetwork().read(Number(first));
    if (operation === "fetch.cancel") return this.#openNetwork().cancel(Number(first));
    throw new TypeError(`Unknown operation ${operation}.`);
  }

  async mayRepeat(): Promise<boolean> {
    if (this.#callOut && !this.#hooks.retrySafe) return false;
    if ((await this.#hooks.beforeRepeat?.()) === false) return false;
    void this.#network?.close(0);
    this.#network = this.#calls = undefined;
    this.#transcript = new Transcript(this.#secrets, this.#settings.MAX_STDOUT_CHARS);
    this.#yielded = [];
    this.#yieldedBytes = 0;
    return true;
  }

  /** The run's outcome. Requests that it started and did not wait for may still be on their way. */
  async finish(
    { result, error, log = "", warnings, warm, reused, onlyComputed, runMs, cpuMs }: EngineResult,
    engine: EngineName | undefined,
  ): Promise<Outcome> {
    // A run is not reported as over while the record of its call out is still being written.
    if (this.#callOut) await this.#callOut.catch(() => {});
    this.#transcript.append(log);
    const fault = error ?? (result === undefined ? undefined : this.#sizeError(Buffer.byteLength(result)));
    const diagnostics =
      fault || warnings?.length
        ? await presentable({ error: fault && this.#withSourceLine(fault), warnings }, this.#secrets)
        : undefined;
    return {
      error: diagnostics?.error,
      result: fault ? undefined : result,
      yielded: this.#run.spec.profile === "agent" ? this.#yielded : undefined,
      calls: this.#calls && (await this.#calls.list(this.#secrets)),
      stdout: await this.#transcript.finish(),
      warnings: diagnostics?.warnings,
      engine,
      warm,
      reused,
      onlyComputed,
      runMs,
      cpuMs,
    };
  }

  /** Lets unanswered requests go on for the rest of the timeout. Absent when the run made none. */
  closeNetwork({ runMs }: Outcome): Promise<void> | undefined {
    return this.#network?.close(this.stop.reason ? 0 : Math.max(this.#run.spec.timeoutMs - runMs, 0));
  }

  async #yield(value: string): Promise<void> {
    const tooLarge = this.#sizeError(Buffer.byteLength(value));
    if (tooLarge) {
      this.stop.request(tooLarge);
      // The guest must not go on meanwhile.
      return new Promise(() => {});
    }
    await this.callOut();
    this.#yieldedBytes += Buffer.byteLength(value);
    const index = this.#yielded.push(value) - 1;
    this.#hooks.emit?.({ type: "yield", index, value });
  }

  /** A result and an error take the same number of steps from here to the guest, so neither can overtake the other. */
  async #callTool(name: string, input: string): Promise<string> {
    checkToolCall(name, input, this.#run.spec.tools ?? [], this.#settings);
    if (!this.#hooks.callTool) throw new TypeError("Tools need a server, whose caller answers them.");
    const endCall = this.#beginCall("tool", name);
    const answer = await this.#hooks.callTool(name, input);
    endCall("result" in answer);
    if ("result" in answer) return answer.result;
    throw Object.assign(new Error(answer.error), { name: "ToolError" });
  }

  #beginCall(kind: CallRecord["kind"], target: string): (ok: boolean) => void {
    const { limits, profile } = this.#run.spec;
    this.#calls ??= new CallLog(limits?.calls ?? (profile === "agent" ? AGENT_CALLS : Infinity));
    return this.#calls.begin(kind, target);
  }

  #sizeError(moreBytes: number): RunError | undefined {
    const limit = this.#settings.MAX_RESULT_BYTES;
    return this.#yieldedBytes + moreBytes > limit
      ? { code: "result_too_large", message: resultTooLargeMessage(limit) }
      : undefined;
  }

  #openNetwork(): RunNetwork {
    return (this.#network ??= new RunNetwork(this.#egress, {
      tenant: this.#run.tenant,
      limits: this.#run.spec.limits,
      apis: this.#run.credentials.apis ?? {},
      holdsSecret: (text) => this.#secrets.mayBeIn(text),
      beginCall: (kind, target) => this.#beginCall(kind, target),
      beforeCallOut: () => this.callOut(),
    }));
  }

  /** Sim sends code that it has rewritten, so the line is quoted from what the author typed. */
  #withSourceLine(error: RunError): RunError {
    const sourceCode = this.#run.spec.sim?.sourceCode;
    const lineText = sourceCode && error.line && new Lines(sourceCode).text(error.line);
    return lineText ? { ...error, lineText } : error;
  }
}
