// References stand for values: they need no quotes.
const orders = <shop.orders>;
const paid = orders.filter((order) => order.paid);
console.log("%d of %d orders are paid", paid.length, orders.length);

const revenue = {};
for (const { id, region, total } of paid) {
  if (total > params.reviewAbove) console.warn(`${id} needs a review`);
  revenue[region] = (revenue[region] ?? 0) + total;
}

// Variables are masked in logs.
console.log("Reporting with", {{TOKEN}});

return { currency: <shop.currency>, revenue };
