// @ts-expect-error -- its types are Node's
export { default as EventEmitter } from "events/events.js";
