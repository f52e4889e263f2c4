// What the platform lets a model's code do. These run in the platform's own process, beside its data.
import type { Tool } from "fnq/client";

const orders = [
  { id: "A-1", customer: "C-7", total: 40, parcel: "P-1" },
  { id: "A-2", customer: "C-7", total: 125, parcel: "P-2" },
  { id: "A-3", customer: "C-7", total: 60, parcel: "P-3" },
  { id: "B-1", customer: "C-9", total: 15, parcel: "P-4" },
];
const daysLate = new Map([
  ["P-2", 4],
  ["P-3", 1],
]);

/** What the model is told. */
export const DECLARATIONS = `declare const tools: {
  findOrders(input: { customer: string }): Promise<{ id: string; total: number; parcel: string }[]>;
  trackParcel(input: { parcel: string }): Promise<{ daysLate: number }>;
  giveCredit(input: { order: string; amount: number }): Promise<{ credit: number }>;
};`;

/** The tools for one conversation. Their inputs come from untrusted code, so what matters is checked here. */
export function toolsFor(signedIn: string, credits: { order: string; amount: number }[]): Record<string, Tool> {
  const own = orders.filter(({ customer }) => customer === signedIn);
  return {
    findOrders: ({ customer }: { customer: string }) => own.filter((order) => order.customer === customer),
    trackParcel: ({ parcel }: { parcel: string }) => ({ daysLate: daysLate.get(parcel) ?? 0 }),
    giveCredit({ order, amount }: { order: string; amount: number }) {
      const total = own.find(({ id }) => id === order)?.total ?? 0;
      if (!(amount > 0 && amount <= total / 5)) throw new Error("A credit is at most a fifth of the order's total.");
      if (credits.some((credit) => credit.order === order)) throw new Error("That order has a credit already.");
      return { credit: credits.push({ order, amount }) };
    },
  };
}
