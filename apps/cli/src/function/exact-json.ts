export { parseExactly } from "@fnq/client/exact-json";
