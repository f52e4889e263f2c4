export type BufferSource = ArrayBuffer | ArrayBufferView;

export const isBufferSource = (value: unknown): value is BufferSource =>
  value instanceof ArrayBuffer || ArrayBuffer.isView(value);

/** The same memory as bytes. */
export function viewBytes(source: BufferSource): Uint8Array<ArrayBuffer> {
  // No view can be made of a buffer that has been transferred.
  if (isBufferSource(source) && source.byteLength === 0) return new Uint8Array();
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer as ArrayBuffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  throw new TypeError("Expected an ArrayBuffer, a typed array or a DataView.");
}

/** Bytes that fill their buffer, since a view crosses to the host with all of the buffer behind it. */
export function wholeBytes(source: BufferSource): Uint8Array<ArrayBuffer> {
  const bytes = viewBytes(source);
  return bytes.byteLength === bytes.buffer.byteLength ? bytes : bytes.slice();
}

export function joinBytes(parts: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}
