// Some of Node's modules are about the machine, and packages put harmless questions to them while they load: whether
// there is a terminal, or what ends a line. These are the answers. The rest of each module is missing.

const channel = (name: string): object => ({
  name,
  hasSubscribers: false,
  publish(): void {},
  subscribe(): void {},
  unsubscribe: () => false,
});

const trace = (work: () => unknown, _context: unknown, self: unknown, ...args: []): unknown => work.apply(self, args);

/** The members of a module that work in an isolate, if any do. `require` is what packages get from `createRequire`. */
export function partOf(name: string, require: (specifier: string) => unknown): object | undefined {
  switch (name) {
    case "tty":
      return { isatty: () => false };
    case "os":
      return {
        EOL: "\n",
        platform: () => "linux",
        type: () => "Linux",
        arch: () => "x64",
        release: () => "",
        hostname: () => "localhost",
        endianness: () => "LE",
        homedir: () => "/",
        tmpdir: () => "/tmp",
        cpus: () => [],
        availableParallelism: () => 1,
      };
    case "module":
      return { createRequire: () => require, builtinModules: [] };
    case "worker_threads":
      return { isMainThread: true, parentPort: null, threadId: 0, MessageChannel, MessagePort };
    case "diagnostics_channel":
      return {
        channel,
        hasSubscribers: () => false,
        tracingChannel: (traced: string) => ({ ...channel(traced), traceSync: trace, tracePromise: trace }),
      };
    default:
      return undefined;
  }
}
