// Stands where a language model would, so that the example needs no key. It gives the same two replies whatever it is
// told: one with a mistake, and then the mended one. Replace `reply` with a call of your model.

export interface Message {
  role: "user" | "assistant";
  content: string;
}

const program = (trackingTool: string): string => `
const orders = await tools.findOrders({ customer: "C-7" });
const parcels = await Promise.all(orders.map(({ parcel }) => tools.${trackingTool}({ parcel })));

const credited: string[] = [];
for (const [index, order] of orders.entries()) {
  if (parcels[index].daysLate <= 2) continue;
  await tools.giveCredit({ order: order.id, amount: order.total / 10 });
  credited.push(order.id);
}
return { checked: orders.length, credited };`;

export async function reply(conversation: Message[]): Promise<string> {
  return program(conversation.length === 1 ? "track" : "trackParcel");
}
