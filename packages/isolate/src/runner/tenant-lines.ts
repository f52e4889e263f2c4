/** Things that wait, in one line for each tenant. Tenants take turns, so a long line holds up nobody else. */
export class TenantLines<Item> {
  /** The tenant that is served next comes first. */
  readonly #lines = new Map<string, Set<Item>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  sizeOf(tenant: string): number {
    return this.#lines.get(tenant)?.size ?? 0;
  }

  items(): Item[] {
    return [...this.#lines.values()].flatMap((line) => [...line]);
  }

  add(tenant: string, item: Item): void {
    this.#lines.set(tenant, (this.#lines.get(tenant) ?? new Set<Item>()).add(item));
    this.#size++;
  }

  addFirst(tenant: string, item: Item): void {
    this.#lines.set(tenant, new Set([item, ...(this.#lines.get(tenant) ?? [])]));
    this.#size++;
  }

  delete(tenant: string, item: Item): void {
    const line = this.#lines.get(tenant);
    if (line?.delete(item)) this.#size--;
    if (line?.size === 0) this.#lines.delete(tenant);
  }

  /** Takes the head of the first line whose head may go. The rest of that line moves to the back. */
  takeNext(mayGo: (item: Item) => boolean): Item | undefined {
    for (const [tenant, line] of this.#lines) {
      const item = line.values().next().value as Item;
      if (!mayGo(item)) continue;
      this.#lines.delete(tenant);
      line.delete(item);
      this.#size--;
      if (line.size > 0) this.#lines.set(tenant, line);
      return item;
    }
    return undefined;
  }
}
