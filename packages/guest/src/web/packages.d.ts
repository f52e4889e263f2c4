// The package has types, but its `exports` hide them.
declare module "event-target-shim" {
  type Listener = (event: Event) => unknown;

  export class Event {
    static readonly NONE: number;
    readonly type: string;
    readonly cancelable: boolean;
    readonly defaultPrevented: boolean;
    readonly eventPhase: number;
    readonly timeStamp: number;
    constructor(type: string, init?: object);
    get target(): EventTarget | null;
  }

  export class EventTarget {
    addEventListener(type: string, listener: Listener, options?: boolean | object): void;
    removeEventListener(type: string, listener: Listener): void;
    dispatchEvent(event: Event): boolean;
  }

  export function getEventAttributeValue(target: EventTarget, type: string): unknown;
  export function setEventAttributeValue(target: EventTarget, type: string, listener: unknown): void;
  export function setErrorHandler(handler: (error: Error) => void): void;
  export function setWarningHandler(handler: () => void): void;
}
