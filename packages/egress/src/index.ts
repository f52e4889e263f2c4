export { EgressDenied, EgressPolicy } from "./policy.ts";
export { Egress, type EgressObserver, type EgressSettings } from "./egress.ts";
export { CREDENTIAL_NAME } from "./redirects.ts";
export { RunNetwork } from "./run-network.ts";
export type { TenantEgress } from "./tenant-egress.ts";
