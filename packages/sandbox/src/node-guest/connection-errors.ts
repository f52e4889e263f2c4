// The worker makes a run's connections, and all that the kernel can pass on of a failure is an error number. The
// router therefore also writes each failure to a file, from which a socket's error gets the worker's code and message.
import { errorMonitor, type EventEmitter } from "node:events";
import { readFileSync } from "node:fs";
import { Socket } from "node:net";

const FAILURES = "/tmp/.connection-failures";

interface Failure {
  host: string;
  port: number;
  code: string;
  message: string;
}

function lastFailure(host: unknown, port: unknown): Failure | undefined {
  const name = String(host ?? "localhost").toLowerCase();
  const dialled = name === "localhost" ? "127.0.0.1" : name;
  try {
    return readFileSync(FAILURES, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line) as Failure)
      .findLast((failure) => failure.host === dialled && failure.port === Number(port));
  } catch {
    // The function has removed the file.
    return undefined;
  }
}

export function explainConnectionErrors(): void {
  const apply = (connect: Socket["connect"], socket: Socket, args: unknown[]): unknown => {
    // Node passes the arguments on to itself as one array.
    const [first, second] = args.flat();
    const { host, port } =
      typeof first === "object"
        ? (Object(first) as Record<string, unknown>)
        : { port: first, host: typeof second === "string" ? second : undefined };
    (socket as EventEmitter).once(errorMonitor, (error: Error) => {
      const failure = socket.bytesRead === 0 && lastFailure(host, port);
      if (failure) Object.assign(error, { code: failure.code, message: failure.message });
    });
    return Reflect.apply(connect, socket, args);
  };
  Socket.prototype.connect = new Proxy(Socket.prototype.connect, { apply });
}
