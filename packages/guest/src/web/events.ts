// The `event-target-shim` package, with the few points on which it departs from the standard put right.
import * as shim from "event-target-shim";
import { current } from "../isolate/host.ts";
import { defineInterface, requireArguments, toOptions, toString } from "./webidl.ts";

type Listener = (event: shim.Event) => unknown;

interface EventInit {
  bubbles?: boolean;
  cancelable?: boolean;
  composed?: boolean;
  detail?: unknown;
}

// As in Node, an error that a listener throws is not the dispatcher's to catch, and ends the run.
shim.setErrorHandler((error) => current().run.threw(error));
shim.setWarningHandler(() => {});

/** The package forgets an event's target when its listeners return, but an asynchronous one may look later. */
const targets = new WeakMap<object, EventTarget>();

export class Event extends shim.Event {
  static {
    defineInterface(this, { show: ["type", "defaultPrevented", "cancelable", "timeStamp"] });
  }

  constructor(type: unknown, init: EventInit | undefined = undefined) {
    requireArguments("Event", arguments.length, 1);
    super(toString(type), toOptions(init));
  }

  override get target(): EventTarget | null {
    return targets.get(this) ?? null;
  }
}

export class CustomEvent extends Event {
  readonly #detail: unknown;

  static {
    defineInterface(this, { show: ["type", "detail", "defaultPrevented", "cancelable", "timeStamp"] });
  }

  constructor(...args: [type: unknown, init?: EventInit]) {
    super(...args);
    this.#detail = args[1]?.detail ?? null;
  }

  get detail(): unknown {
    return this.#detail;
  }
}

export class EventTarget extends shim.EventTarget {
  static {
    defineInterface(this);
  }

  override addEventListener(
    type: string,
    listener: Listener,
    options?: boolean | { signal?: unknown; once?: boolean },
  ): void {
    if (typeof options === "object" && options?.signal === null) throw new TypeError("signal must be an AbortSignal.");
    super.addEventListener(type, listener, options);
  }

  override dispatchEvent(event: Event): boolean {
    if (!(event instanceof Event)) throw new TypeError("dispatchEvent takes an Event.");
    if (event.eventPhase === Event.NONE) targets.set(event, this);
    return super.dispatchEvent(event);
  }
}

export const { getEventAttributeValue, setEventAttributeValue } = shim;
