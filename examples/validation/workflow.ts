import { json } from "node:stream/consumers";
import type { Fnq } from "fnq/client";
import { startService } from "../service.ts";
import { beginWorkflow } from "../steps.ts";

const forms = [
  { name: '  The "Early Birds"\tchoir ', email: "Choir@Example.com ", seats: "6", paid: true },
  { name: "", email: "choir.example.com", seats: 40 },
];

/** form → validate → save, unless the form has problems. */
export async function takeBookings(fnq: Fnq): Promise<unknown> {
  const saved: unknown[] = [];
  using bookings = await startService(async (request) => [201, { number: saved.push(await json(request)) }]);

  const replies = [];
  for (const form of forms) {
    const step = beginWorkflow(fnq, import.meta.dirname);
    const { problems } = await step<{ problems?: object }>("validate", { blocks: { form } });
    // Saving twice would book twice, so this run is not `retrySafe`.
    replies.push(problems ? { problems } : await step("save", { params: { service: bookings.url } }));
  }
  return { replies, saved };
}
