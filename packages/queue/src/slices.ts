// Small runs of one program are stored, claimed and finished many at a time. lua/lib/slice.lua says how.
import { type RunSpec, SLICE_ITEMS } from "@fnq/engine";
import type { JsonText } from "@fnq/json";
import { LARGE_INPUT_BYTES } from "@fnq/protocol";
import type { Layer } from "@fnq/requests";

/** Ends each item in a slice's input. JSON cannot hold it. */
const SEPARATOR = "\x1e";

/** A single run's id, or a batch's. An item's has a hyphen and its index after that. */
export const UUID_CHARS = 36;

/** An item, or a slice, as it is stored. */
export interface ItemRecord {
  index: number;
  /** The names that its inputs bring, as JSON. */
  spec: string;
  input: JsonText;
}

export const isSlice = (id: string): boolean => id.endsWith("+");

export const itemsOf = (input: string): string[] => input.split(SEPARATOR).slice(0, -1);

export const sliceInput = (items: Pick<Layer, "input">[]): string =>
  items.map(({ input }) => String(input) + SEPARATOR).join("");

/** The id of a slice of single runs. Their ids are UUIDs of version 8, which differ only in their last two digits. */
export const sliceId = (uuid: string): string => `${uuid.slice(0, 14)}8${uuid.slice(15, -2)}00+`;

/** The id of the item at a place in a slice. */
export function itemId(slice: string, place: number): string {
  if (slice.length === UUID_CHARS + 1) return slice.slice(0, -3) + place.toString(16).padStart(2, "0");
  const start = slice.lastIndexOf("-") + 1;
  return slice.slice(0, start) + (parseInt(slice.slice(start)) + place);
}

/** A slice has one program, so its items must bring the same names. */
function sliceOf(items: ItemRecord[]): ItemRecord | undefined {
  const [{ index, spec }] = items as [ItemRecord];
  const size = items.reduce((sum, { input }) => sum + input.length + 1, spec.length);
  const fits = items.length === SLICE_ITEMS && size <= LARGE_INPUT_BYTES && items.every((item) => item.spec === spec);
  return fits ? { index, spec, input: sliceInput(items) } : undefined;
}

/** A batch's items as slices where they can be. Only code that needs no more than an isolate is worth a try. */
export function recordsOf(items: Layer[], { language, engine, packages }: RunSpec): ItemRecord[] {
  const isWorthTrying = language !== "python" && engine !== "sandbox" && packages.length === 0;
  const records: ItemRecord[] = [];
  for (let first = 0; first < items.length; first += SLICE_ITEMS) {
    const some = items.slice(first, first + SLICE_ITEMS).map(({ blockNames, paramNames, input }, place) => {
      return { index: first + place, spec: JSON.stringify({ blockNames, paramNames }), input };
    });
    const slice = isWorthTrying && sliceOf(some);
    records.push(...(slice ? [slice] : some));
  }
  return records;
}
