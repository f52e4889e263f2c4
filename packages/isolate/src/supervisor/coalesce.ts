/**
 * Gathers the items of one turn of the event loop, so that they share a system call or a round trip.
 * Under load the batches grow by themselves, and a lone item waits for no timer.
 */
export function coalesce<Item>(flush: (items: Item[]) => void): (item: Item) => void {
  let items: Item[] = [];
  const flushNow = (): void => {
    const batch = items;
    items = [];
    flush(batch);
  };
  return (item) => {
    if (items.push(item) === 1) setImmediate(flushNow);
  };
}
