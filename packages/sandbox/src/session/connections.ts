// A sandbox has no network. Its runs' TCP connections come to the worker over the session's one stream, and the
// worker makes them. `connections.py` is the other end.
//
// That stream also carries results and cancellations, so it can never be paused for one slow connection. Instead each
// side acknowledges the bytes that it has passed on, and stops reading a connection that has too many outstanding.
import { Duplex } from "node:stream";
import { type Frame, frameWithText, type Send } from "./frames.ts";

/** What may be sent and not yet acknowledged, shared among a session's connections. The router has the same two. */
const WINDOW_BYTES = 2 * 1024 * 1024;
const CHUNK_BYTES = 64 * 1024;
const MAX_CONNECTIONS = 512;
/** Far more than a router that keeps to the window can make the worker hold. */
const MAX_HELD_BYTES = 128 * 1024 * 1024;
/** How long what a run sent last has to go out, once its side has closed. */
export const FLUSH_MS = 1000;

/** Why a connection could not be made. `connection-errors.ts` reads all but `errno`. */
interface Failure {
  errno: string;
  host?: string;
  port?: number;
  code?: string;
  message?: string;
}

const refusal = (id: number, failure: Failure): string => frameWithText(`refused ${id}`, JSON.stringify(failure));

/** One connection of a run's, as a stream in the worker. */
export class RelayedConnection extends Duplex {
  readonly id: number;
  /** Bytes from the run that have not been passed on. */
  heldBytes = 0;
  readonly #send: Send;
  readonly #window: () => number;
  #unacknowledged = 0;
  #written: (() => void) | undefined;
  #runEnded = false;
  #runClosed = false;

  constructor(id: number, send: Send, window: () => number) {
    super();
    this.id = id;
    this.#send = send;
    this.#window = window;
    // The run learns of an error by a reset.
    this.on("error", () => {});
    // The HTTP server and a tunnel through it together listen for "close" more often than Node expects.
    this.setMaxListeners(20);
  }

  /** Tells the router something about this connection. */
  tell(frame: string | Uint8Array): void {
    if (!this.#runClosed) this.#send(frame);
  }

  /** Tells the router that it could not be made. `errno` is what the run's `connect` fails with. */
  refuse(failure: Failure): void {
    this.tell(refusal(this.id, failure));
    this.destroy();
  }

  receive({ verb, body }: Frame): void {
    if (verb === "data" && !this.#runEnded) {
      const data = Buffer.from(body, "base64");
      this.heldBytes += data.length;
      this.push(data);
    } else if (verb === "ack") {
      this.#unacknowledged -= Number(body);
    } else if (verb === "end" || verb === "close") {
      this.#runEnded = true;
      this.push(null);
    }
    if (verb === "close" && !this.#runClosed) {
      this.#runClosed = true;
      if (this.readableEnded) this.destroy();
      else this.once("end", () => this.destroy());
      setTimeout(() => this.destroy(), FLUSH_MS).unref();
    }
    this.#writeMoreIfRoom();
  }

  override _read(): void {
    if (this.heldBytes > 0) this.tell(`ack ${this.id} ${this.heldBytes}\n`);
    this.heldBytes = 0;
  }

  override _write(data: Buffer, _encoding: string, written: () => void): void {
    this.tell(Buffer.concat([Buffer.from(`data ${this.id} ${data.length}\n`), data]));
    this.#unacknowledged += data.length;
    this.#written = written;
    this.#writeMoreIfRoom();
  }

  override _final(done: () => void): void {
    this.tell(`end ${this.id}\n`);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.tell(`close ${this.id}\n`);
    this.#runClosed = true;
    done(error);
  }

  #writeMoreIfRoom(): void {
    const written = this.#written;
    if (!written || (this.#unacknowledged >= this.#window() && !this.#runClosed)) return;
    this.#written = undefined;
    written();
  }
}

/** A session's open connections, by their numbers. */
export class Connections {
  readonly #open = new Map<number, RelayedConnection>();
  readonly #send: Send;

  constructor(send: Send) {
    this.#send = send;
  }

  /** Absent when the session has too many, and the router has then been told. */
  open(id: number): RelayedConnection | undefined {
    if (this.#open.has(id)) throw new RangeError("The session opened a connection twice.");
    if (this.#open.size >= MAX_CONNECTIONS) return void this.#send(refusal(id, { errno: "EMFILE" }));
    const window = (): number => Math.max(WINDOW_BYTES / this.#open.size, CHUNK_BYTES);
    const connection = new RelayedConnection(id, this.#send, window).once("close", () => this.#open.delete(id));
    this.#open.set(id, connection);
    return connection;
  }

  /** Throws for a router that ignores the window, as one in a machine that a run has taken over might. */
  receive(frame: Frame): void {
    const connection = this.#open.get(frame.id);
    connection?.receive(frame);
    if (!connection || connection.heldBytes <= 2 * CHUNK_BYTES) return;
    const heldBytes = this.#open.values().reduce((sum, each) => sum + each.heldBytes, 0);
    if (heldBytes > MAX_HELD_BYTES) throw new RangeError("The session sent more than its connections could take.");
  }

  close(): void {
    for (const connection of this.#open.values()) connection.destroy();
  }
}
