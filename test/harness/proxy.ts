import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Cleanup } from "./processes.ts";

/** Stands between fnq and a loopback port, to make the network fail. */
export class FaultyProxy {
  port = 0;
  /** Where new connections go. */
  targetPort = 0;
  /** Decides about each piece that the server sends. */
  passes: (data: Buffer) => boolean = () => true;
  readonly #sockets = new Set<Socket>();

  static async start(cleanup: Cleanup, targetPort: number): Promise<FaultyProxy> {
    const proxy = new FaultyProxy();
    const server = createServer({ noDelay: true }, (client) => proxy.#join(client, proxy.targetPort));
    proxy.targetPort = targetPort;
    await once(server.listen(0, "127.0.0.1"), "listening");
    proxy.port = (server.address() as AddressInfo).port;
    cleanup.add(() => {
      server.close();
      proxy.cut();
    });
    return proxy;
  }

  /** Drops every connection, with whatever is on its way. */
  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  #join(client: Socket, port: number): void {
    const server = connect({ port, host: "127.0.0.1", noDelay: true });
    client.pipe(server);
    server.on("data", (data: Buffer) => this.passes(data) && client.write(data));
    for (const socket of [client, server]) {
      this.#sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        this.#sockets.delete(socket);
        client.destroy();
        server.destroy();
      });
    }
  }
}
