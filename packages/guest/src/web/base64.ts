import { callHost } from "../isolate/host.ts";

export const atob = (encoded: unknown): string => callHost("web.atob", String(encoded));
export const btoa = (binary: unknown): string => callHost("web.btoa", String(binary));
