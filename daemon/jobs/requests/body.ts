import { appendFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { MB, UserError } from "../../../guest/support/index.js";

const MAX_REQUEST_BYTES = 128 * MB;
const NEWLINE = 10;

const tooLarge = (): UserError => new UserError(`the request is larger than ${MAX_REQUEST_BYTES / MB} MB`);

/** A request's body is one line of JSON, and then the bytes of the files that come with it. Those are never held in memory. */
export class RequestBody {
  private rest: Buffer = Buffer.alloc(0);

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  async line(): Promise<string> {
    const parts: Buffer[] = [];
    for (let size = 0, chunk = await this.next(); chunk; chunk = await this.next()) {
      const end = chunk.indexOf(NEWLINE);
      parts.push(end < 0 ? chunk : chunk.subarray(0, end));
      size += chunk.length;
      if (size > MAX_REQUEST_BYTES) throw tooLarge();
      if (end < 0) continue;
      this.rest = chunk.subarray(end + 1);
      break;
    }
    return Buffer.concat(parts).toString();
  }

  /** Writes the files, which have these sizes, into `dir`, and resolves to their paths. */
  async files(sizes: number[], dir: string): Promise<string[]> {
    if (sizes.reduce((sum, size) => sum + size, 0) > MAX_REQUEST_BYTES) throw tooLarge();
    const paths: string[] = [];
    for (let left of sizes) {
      const path = join(dir, String(paths.length));
      paths.push(path);
      await writeFile(path, "");
      while (left > 0) {
        const chunk = await this.next();
        if (!chunk) throw new UserError("the request ends before its files do");
        const part = chunk.subarray(0, left);
        await appendFile(path, part);
        this.rest = chunk.subarray(part.length);
        left -= part.length;
      }
    }
    return paths;
  }

  /** The sender reads the answer only once it has sent all. */
  async skipRest(): Promise<void> {
    while (await this.next());
  }

  private async next(): Promise<Buffer | undefined> {
    const { rest } = this;
    this.rest = Buffer.alloc(0);
    return rest.length > 0 ? rest : (await this.chunks.next()).value;
  }
}
