import { MB } from "./text.js";

/** Cuts bytes into lines, and refuses one that has no end. `node:readline` has no such bound. */
export class LineSplitter {
  private parts: Buffer[] = [];
  private size = 0;

  constructor(private readonly maxLineBytes: number) {}

  push(chunk: Buffer): string[] {
    const lines: string[] = [];
    let start = 0;
    for (let end = chunk.indexOf(10); end !== -1; end = chunk.indexOf(10, start)) {
      // Most lines lie within one chunk, and need no copy.
      const isWhole = this.size === 0 && end - start <= this.maxLineBytes;
      if (!isWhole) this.keep(chunk.subarray(start, end));
      lines.push(isWhole ? chunk.toString("utf8", start, end) : this.rest());
      start = end + 1;
    }
    if (start < chunk.length) this.keep(chunk.subarray(start));
    return lines;
  }

  /** Takes what has come since the last line break. */
  rest(): string {
    const line = Buffer.concat(this.parts).toString();
    this.parts = [];
    this.size = 0;
    return line;
  }

  private keep(part: Buffer): void {
    this.size += part.length;
    if (this.size > this.maxLineBytes) throw new Error(`a line is longer than ${this.maxLineBytes / MB} MB`);
    this.parts.push(part);
  }
}

/** The values of a stream that has one JSON document a line. */
export async function* jsonLines<T>(stream: AsyncIterable<Buffer>, maxLineBytes: number = 256 * MB): AsyncGenerator<T> {
  const splitter = new LineSplitter(maxLineBytes);
  for await (const chunk of stream) {
    for (const line of splitter.push(chunk)) if (line) yield JSON.parse(line);
  }
}

export function jsonLine(value: unknown): string {
  return `${JSON.stringify(value)}\n`;
}
