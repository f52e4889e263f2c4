// A view crosses into an isolate with the whole buffer behind it. Node's small Buffers are views into a
// pool, and those that arrive over IPC are views into the batch of messages: both hold other runs' data.

export const ownBytes = (bytes: Uint8Array): Uint8Array =>
  bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);

/** Applies {@link ownBytes} throughout plain data, in place. */
export function ownAllBytes<Data>(data: Data): Data {
  if (data instanceof Uint8Array) return ownBytes(data) as Data;
  if (typeof data === "object" && data !== null) for (const key in data) data[key] = ownAllBytes(data[key]);
  return data;
}
