export const TRANSFORM = `const paid = params.orders.filter((order) => order.status === "paid");
const total = paid.reduce((sum, order) => sum + order.amount, 0);
console.log("paid orders", paid.length);
return { n: params.n, total, tier: total > 500 ? "gold" : "silver" };`;

export const TYPED_TRANSFORM = `interface Order { status: "paid" | "open"; amount: number }
${TRANSFORM.replace("const paid", "const paid: Order[]").replace("(sum, order)", "(sum: number, order: Order): number")}`;

export const AGENT_TRANSFORM = `export default async function (params) {\n${TRANSFORM}\n}`;

export const PYTHON_TRANSFORM = `paid = [order for order in params["orders"] if order["status"] == "paid"]
print("paid orders", len(paid))
return {"n": params["n"], "total": sum(order["amount"] for order in paid)}`;

export const PATCHING = `Array.prototype.last = function () { return this.at(-1); };\n${TRANSFORM}`;

/** A function of another shape: text, a regex, a Map, a sort and a try. */
export const REPORT = `const byDomain = new Map();
for (const { email, amount } of params.orders) {
  try {
    const [, domain] = /@(.+)$/.exec(email.trim().toLowerCase());
    byDomain.set(domain, (byDomain.get(domain) ?? 0) + amount);
  } catch (error) {
    console.warn("skipped", error.message);
  }
}
const lines = [...byDomain].sort((a, b) => b[1] - a[1]).map(([domain, sum]) => \`\${domain}: \${sum.toFixed(2)}\`);
return { n: params.n, lines, at: new Date(0).toISOString() };`;

export const SMALL = 20;
/** About a megabyte of JSON. */
export const LARGE = 14_000;

export function orders(count: number): object[] {
  return Array.from({ length: count }, (_, id) => ({
    id,
    amount: id * 7,
    status: id % 3 ? "paid" : "open",
    email: `buyer${id}@example.com`,
  }));
}

/** Stands for the number of the request, in any string of it. */
export const N = "@N@";

/** The fields of a run that is a step of its own workflow, and so has a record of its own in Redis. */
export const STEP = { name: "step", workflow: { id: N, timeoutMs: 60_000 } };

export function request(code: string, count = SMALL, fields: object = {}): object {
  return { code, params: { n: N, orders: orders(count) }, env: { TOKEN: "bench-token-0001" }, ...fields };
}

/** The body of each request. No two are the same, and making one costs no JSON work. */
export function bodies(template: object, number = (n: number): number => n): (n: number) => string {
  const parts = JSON.stringify(template).split(N);
  return (n) => parts.join(String(number(n)));
}

/** The small function, for each of so many tenants in turn. */
export const tenantsInTurn = (tenants: number): ((n: number) => string) =>
  bodies(request(TRANSFORM, SMALL, { tenant: `tenant ${N}` }), (n) => n % tenants);
