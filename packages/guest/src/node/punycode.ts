export { default as punycode } from "punycode/punycode.es6.js";
