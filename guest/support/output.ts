type Field = "stdout" | "stderr" | "output";

/** What a command printed. `output` has both streams, in the order in which they came. */
export type Output = Record<Field, string> & Partial<Record<`${Field}Truncated`, boolean>>;

/** Keeps the head of each of a command's outputs, up to a size, and cuts no character in two. */
export class OutputCollector {
  private readonly kept: Output = { stdout: "", stderr: "", output: "" };
  private readonly sizes = { stdout: 0, stderr: 0, output: 0 };

  constructor(private readonly maxBytes: number) {}

  add(stream: "stdout" | "stderr", text: string): void {
    const bytes = Buffer.from(text);
    for (const field of [stream, "output"] as const) {
      const room = Math.max(this.maxBytes - this.sizes[field], 0);
      this.sizes[field] += bytes.length;
      if (bytes.length > room) this.kept[`${field}Truncated`] = true;
      this.kept[field] +=
        bytes.length <= room ? text : new TextDecoder().decode(bytes.subarray(0, room), { stream: true });
    }
  }

  /** A `…Truncated` key is there only when it is true. `lostSome` says that output was dropped before it got here. */
  result(lostSome: boolean = false): Output {
    return lostSome ? { ...this.kept, stdoutTruncated: true, stderrTruncated: true, outputTruncated: true } : this.kept;
  }
}
