import { statfsSync } from "node:fs";
import { MB } from "../../guest/support/index.js";

const FULL_BYTES = 2 * MB;
/** More than that, so that a disk on the edge is not full one second and fine the next. */
const ROOM_BYTES = 4 * MB;

/** The disk that holds the home. */
export class Disk {
  private wasFull = false;

  constructor(private readonly path: string) {}

  /** Why nothing can be stored, if that is so. */
  trouble(): string | undefined {
    const { bavail, bsize, files, ffree } = statfsSync(this.path);
    this.wasFull = bavail * bsize < (this.wasFull ? ROOM_BYTES : FULL_BYTES) || (files > 0 && ffree === 0);
    return this.wasFull
      ? `the disk that holds ${this.path} is full: make room, and the jobs that wait will go on`
      : undefined;
  }
}
