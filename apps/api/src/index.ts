export { Api, type ApiOptions } from "./api.ts";
export { HttpServer } from "./http-server.ts";
export { type Probes, serveProbes } from "./routes/probes.ts";
