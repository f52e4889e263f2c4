import { Redis } from "ioredis";
import type { Client } from "./connector.ts";

export interface InboxListener {
  /** One line that a script has sent: a run's id, and what is said about it. */
  line(id: string, rest: string): void;
  /** Some messages may have been missed. */
  gap?(): void;
}

/** Splits at the first space. */
export function splitLine(line: string): [first: string, rest: string] {
  const space = line.indexOf(" ");
  return space === -1 ? [line, ""] : [line.slice(0, space), line.slice(space + 1)];
}

/**
 * Listens to one process's inbox in every partition. The channels are sharded, so that a cluster does not copy each
 * outcome to all of its nodes. ioredis subscribes again after a cut, a failover or the move of a slot.
 */
export async function subscribe(client: Client, channels: string[], listener: InboxListener): Promise<void> {
  client.removeAllListeners("smessage").on("smessage", (_: string, message: string) => {
    for (const line of message.split("\n")) listener.line(...splitLine(line));
  });
  for (const channel of channels) await client.ssubscribe(channel);
  if (client instanceof Redis) client.on("ready", () => void client.ping().then(listener.gap, () => {}));
}
