/** Runs the tasks of one key one after another, and those of different keys side by side. */
export class Serial {
  private readonly tails = new Map<string, Promise<unknown>>();

  /** `signal` ends only the wait for the task's turn. */
  run<T>(key: string, task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const giveUp = (): void => reject(signal?.reason);
      signal?.addEventListener("abort", giveUp);
      const tail: Promise<unknown> = (this.tails.get(key) ?? Promise.resolve())
        .then(() => {
          signal?.removeEventListener("abort", giveUp);
          signal?.throwIfAborted();
          return task();
        })
        .then(resolve, reject)
        .then(() => this.tails.get(key) === tail && this.tails.delete(key));
      this.tails.set(key, tail);
    });
  }
}
