export { default as EventEmitter } from "events/events.js";
