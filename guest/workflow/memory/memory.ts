import { sha256 } from "../../support/index.js";
import type { Keeper } from "./entries.js";

/** What one run has read of its state, and what it is to write if it succeeds. */
export class Memory {
  private readonly reads = new Map<string, Promise<string | undefined>>();
  private readonly writes = new Map<string, string | null>();
  private kept?: Keeper;

  /** `open` is called once the script is loaded, since its name is needed. */
  constructor(
    private readonly chain: string,
    private readonly open: () => Keeper,
  ) {}

  get keeper(): Keeper {
    this.kept ??= this.open();
    return this.kept;
  }

  /** As JSON text. A key reads the same all through a run, until the run sets it. */
  async get(key: string): Promise<string | undefined> {
    if (this.writes.has(key)) return this.writes.get(key) ?? undefined;
    if (!this.reads.has(key)) this.reads.set(key, this.keeper.read(this.chain, key));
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
    this.reads.clear();
    this.writes.clear();
    return writes.length > 0 ? this.keeper.commit({ chain: this.chain, reads, writes }) : [];
  }
}
