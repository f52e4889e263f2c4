// A pattern may hold any regular expression, so it is matched here, on the run's own time, and never by the host.
import { URLPattern } from "urlpattern-polyfill/urlpattern";
import { defineInterface } from "./webidl.ts";

// The package is published with its names shortened.
Object.defineProperty(URLPattern, "name", { value: "URLPattern" });
defineInterface(URLPattern, {
  show: ["protocol", "username", "password", "hostname", "port", "pathname", "search", "hash"],
});

export { URLPattern };
