// When a function is called thousands of times a second, several calls of it arrive in each turn of the event loop. If
// they differ only in their inputs, they are stored as one slice, and cost Redis and the worker as little as a batch's
// items do.
//
// A slice runs on one thread, and is of no use to code that waits or calls out. Only a worker can tell, so it says with
// each outcome how many such runs make a good slice, and a program's slices follow its last run.
import { setImmediate as nextTurn } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { LARGE_INPUT_BYTES, type Refusal } from "@fnq/protocol";
import { isConcealed } from "@fnq/requests";
import { LRUCache } from "lru-cache";
import { itemId, sliceId, sliceInput } from "../slices.ts";
import type { Admitted, Arrival } from "./admission.ts";
import type { RunView } from "./run-view.ts";

const PROGRAMS_KEPT = 10_000;
/** With these, no part of a slice needs a key of its own. */
const MOST_CHARS = { shared: LARGE_INPUT_BYTES / 8, input: LARGE_INPUT_BYTES / 4, inputs: LARGE_INPUT_BYTES };

type Admit = (arrival: Arrival) => Promise<Admitted>;

interface Forming {
  id: string;
  members: Arrival[];
  chars: number;
  /** Resolves to nothing if each member is to be stored alone. */
  admitted: Promise<Admitted | undefined>;
}

/** It only affects speed, so two programs may share a name. Absent for a run that needs a record of its own in any case. */
export function programOf({ tenant, parsed, origin }: Arrival): string | undefined {
  const { workflow, spec, input, credentials } = parsed;
  const hasOwnState = workflow || spec.tools || origin.idempotencyKey || isConcealed(credentials);
  return hasOwnState || input.length > MOST_CHARS.input ? undefined : `${crc32(spec.code)} ${tenant}`;
}

/** All that the runs of a slice have in common. */
function sharedBy({ tenant, parsed, origin }: Arrival): string {
  return JSON.stringify([tenant, origin, { ...parsed, input: undefined }]);
}

/** Makes slices of the single runs that callers are waiting for. */
export class SliceMaker {
  /** For the programs that are worth slicing. */
  readonly #sizes = new LRUCache<string, number>({ max: PROGRAMS_KEPT });
  /** By what their runs share. */
  readonly #forming = new Map<string, Forming>();

  learnFrom(program: string, result: Promise<RunView>): void {
    const learn = ({ sliceSize = 1 }: RunView): void => {
      if (sliceSize > 1) this.#sizes.set(program, sliceSize);
      else this.#sizes.delete(program);
    };
    result.then(learn, () => {});
  }

  /** Stores a run through `admit`, in a slice if it can. It then has another id. */
  add(arrival: Arrival, program: string | undefined, admit: Admit): { id: string; admitted: Promise<Admitted> } {
    const size = program && this.#sizes.get(program);
    const shared = size && sharedBy(arrival);
    if (!shared || shared.length > MOST_CHARS.shared) return { id: arrival.id, admitted: admit(arrival) };

    const chars = arrival.parsed.input.length + 1;
    let slice = this.#forming.get(shared);
    if (!slice || slice.members.length >= size || slice.chars + chars > MOST_CHARS.inputs) {
      slice = this.#open(sliceId(arrival.id), admit);
      this.#forming.set(shared, slice);
    }
    const member = { ...arrival, id: itemId(slice.id, slice.members.length) };
    slice.members.push(member);
    slice.chars += chars;
    return { id: member.id, admitted: slice.admitted.then((admitted) => admitted ?? admit(member)) };
  }

  #open(id: string, admit: Admit): Forming {
    const members: Arrival[] = [];
    const close = async (): Promise<Admitted | undefined> => {
      await nextTurn();
      this.#forming.clear();
      const [first] = members as [Arrival];
      if (members.length === 1) return undefined;
      const parsed = { ...first.parsed, input: sliceInput(members.map((member) => member.parsed)) };
      return admit({ ...first, id, parsed, runs: members.length }).catch((error: Refusal) => {
        // There may still be room for some of them.
        if (error.code === "queue_full" || error.code === "too_large") return undefined;
        throw error;
      });
    };
    return { id, members, chars: 0, admitted: close() };
  }
}
