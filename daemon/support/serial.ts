/** Runs the tasks of one key one after another, and those of different keys side by side. */
export class Serial {
  private readonly tails = new Map<string, Promise<unknown>>();

  run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const result = (this.tails.get(key) ?? Promise.resolve()).then(task);
    const settle = (): void => void (this.tails.get(key) === tail && this.tails.delete(key));
    const tail = result.then(settle, settle);
    this.tails.set(key, tail);
    return result;
  }
}
