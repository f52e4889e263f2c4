export type { E2bErrorKind, ProviderName, SandboxObserver } from "./options.ts";
export { SandboxEngine, type SandboxHost, type CompiledSandboxRun } from "./sandbox-engine.ts";
