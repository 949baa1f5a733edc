import { closeSync, openSync, writeFileSync } from "node:fs";
import type { Secrets } from "../support/secrets.js";
import { MB } from "../support/text.js";

const MAX_LENGTH = 64 * MB;

/** What a program printed, less its secrets. The file is made when there is something for it, and keeps the head of a flood. */
export class RawLog {
  private readonly masking: ReturnType<Secrets["stream"]>;
  private fd?: number;
  private length = 0;

  constructor(
    private readonly path: string,
    secrets: Secrets,
  ) {
    this.masking = secrets.stream();
  }

  write(chunk: Buffer | string): void {
    if (this.length < MAX_LENGTH) this.append(this.masking.push(chunk));
  }

  close(): void {
    try {
      if (this.length < MAX_LENGTH) this.append(this.masking.end());
    } finally {
      if (this.fd !== undefined) closeSync(this.fd);
    }
  }

  private append(text: string): void {
    if (!text) return;
    this.fd ??= openSync(this.path, "w");
    this.length += text.length;
    writeFileSync(this.fd, text);
  }
}
