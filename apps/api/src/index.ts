export { Api, type ApiOptions } from "./api.ts";
export { HttpServer } from "./http-server.ts";
export { type Probes, serveMetrics, serveProbes } from "./routes/probes.ts";
