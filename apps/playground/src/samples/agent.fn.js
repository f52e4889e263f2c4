// A module. What its default export yields is streamed to the caller.
export default async function* ({ cart }, { locale, currency }) {
  const money = new Intl.NumberFormat(locale, { style: "currency", currency });
  let total = 0;

  for (const { item, price, quantity } of cart) {
    total += price * quantity;
    yield `${quantity} × ${item}: ${money.format(price * quantity)}`;
  }

  console.log("Priced %d lines", cart.length);
  return { total: money.format(total) };
}
