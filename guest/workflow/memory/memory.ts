import { sha256 } from "../../support/index.js";
import { newRunId } from "../request.js";
import type { MemoryStore } from "./entries.js";

/** What one run has read of its state, and what it is to write if it succeeds. */
export class Memory {
  private readonly reads = new Map<string, Promise<string | undefined>>();
  private readonly writes = new Map<string, string | null>();

  /** `chain` is the id of the first run of a chain of resumes. */
  constructor(
    private readonly chain: string,
    readonly store: MemoryStore,
  ) {}

  /** Resolves to JSON text. A key reads the same all through a run, until the run sets it. */
  async get(key: string): Promise<string | undefined> {
    if (this.writes.has(key)) return this.writes.get(key) ?? undefined;
    if (!this.reads.has(key)) this.reads.set(key, this.store.read(this.chain, key));
    return this.reads.get(key);
  }

  set(key: string, value: string | undefined): void {
    this.writes.set(key, value ?? null);
  }

  /** Resolves to the keys that have changed since they were read. The run then has to start again. */
  async commit(): Promise<string[]> {
    const reads = await Promise.all(
      [...this.reads].map(async ([key, value]): Promise<[string, string]> => [key, sha256((await value) ?? "")]),
    );
    const writes = [...this.writes];
    return writes.length > 0 ? this.store.commit({ chain: this.chain, reads, writes }) : [];
  }
}

/** Changes one key from outside a run. It tries again whenever a run has changed that key meanwhile. */
export async function updateState(
  store: MemoryStore,
  key: string,
  update: (before: string | undefined) => string,
): Promise<void> {
  const chain = newRunId();
  for (;;) {
    const memory = new Memory(chain, store);
    memory.set(key, update(await memory.get(key)));
    if ((await memory.commit()).length === 0) return;
  }
}

export const readState = (store: MemoryStore, key: string): Promise<string | undefined> =>
  new Memory(newRunId(), store).get(key);
