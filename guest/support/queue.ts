/** First in, first out, at a cost that does not grow with its length, as that of `Array.shift` does. */
export class Queue<T> {
  private items: (T | undefined)[] = [];
  private head = 0;

  get length(): number {
    return this.items.length - this.head;
  }

  peek(): T | undefined {
    return this.items[this.head];
  }

  push(item: T): void {
    this.items.push(item);
  }

  /** Adds to a queue that is kept in rising order of `rank`. It is quick for an item that belongs near the end. */
  insert(item: T, rank: (item: T) => number): void {
    let [low, high] = [this.head, this.items.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (rank(this.items[middle] as T) <= rank(item)) low = middle + 1;
      else high = middle;
    }
    if (low === this.head && this.head > 0) this.items[--this.head] = item;
    else this.items.splice(low, 0, item);
  }

  shift(): T | undefined {
    const item = this.peek();
    if (item === undefined) return undefined;
    this.items[this.head++] = undefined;
    if (this.head === this.items.length) [this.items, this.head] = [[], 0];
    return item;
  }
}
