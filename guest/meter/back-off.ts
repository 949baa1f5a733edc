import { closeSync, existsSync, mkdirSync, openSync, statSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { homePath, sha256 } from "../support/index.js";
import type { Upstream } from "./protocols.js";

/** A longer wait would outlast programs' own time limits. It is left to each run, which hears of it by itself. */
const MAX_HOLD_MS = 60_000;

/** After a rate limit that names no time. */
export const DEFAULT_BACK_OFF_MS = 1000;

/** The wait after a rate limit, for all who use one key. It is a file's time, so that the daemon and host runs share it. */
export class BackOff {
  private readonly file: string;

  constructor({ baseUrl, key = "" }: Upstream) {
    this.file = join(homePath(), "back-off", sha256(`${baseUrl} ${key}`).slice(0, 24));
  }

  async wait(signal: AbortSignal): Promise<void> {
    for (let left = this.leftMs(); left > 0; left = this.leftMs()) await sleep(left, undefined, { signal });
  }

  extend(until: number): void {
    const ms = Math.min(until - Date.now(), MAX_HOLD_MS);
    if (ms <= Math.max(this.leftMs(), 0)) return;
    try {
      mkdirSync(dirname(this.file), { recursive: true, mode: 0o700 });
      closeSync(openSync(this.file, "a"));
      utimesSync(this.file, new Date(), new Date(Date.now() + ms));
    } catch {
      // With a home that cannot be written, each run still backs off by itself.
    }
  }

  private leftMs(): number {
    const left = existsSync(this.file) ? Math.floor(statSync(this.file).mtimeMs) - Date.now() : 0;
    return left > MAX_HOLD_MS ? 0 : left; // The clock was set back.
  }
}
