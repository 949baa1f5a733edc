import {
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "../support/errors.js";
import { sha256 } from "../support/hash.js";
import { EXIT } from "../support/index.js";
import type { Json } from "../support/json.js";
import { MB } from "../support/text.js";
import type { Stored } from "./events.js";
import { openRunFile } from "./run-file.js";

const MAX_INLINE_LENGTH = 8192;
export const MAX_STORED_BYTES = 256 * MB;

const fileOf = (blob: string): string => join("values", `${blob}.json`);

export function syncPath(path: string): void {
  const fd = openSync(path, "r");
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** A big value is on disk when this returns, and so before the line that refers to it. */
export function storeValue(runDir: string, value: Json): Stored {
  const text = JSON.stringify(value);
  if (text.length <= MAX_INLINE_LENGTH) return { json: value };
  const bytes = Buffer.from(text);
  const blob = sha256(bytes);
  const path = join(runDir, fileOf(blob));
  if (!existsSync(path)) {
    mkdirSync(join(runDir, "values"), { recursive: true });
    writeFileSync(`${path}.partial`, bytes);
    syncPath(`${path}.partial`);
    renameSync(`${path}.partial`, path);
    syncPath(join(runDir, "values"));
  }
  return { blob, bytes: bytes.length };
}

export function loadValue(runDir: string, stored: Stored): Json {
  if ("json" in stored) return stored.json;
  try {
    if (!/^[0-9a-f]{64}$/.test(stored.blob) || !(stored.bytes <= MAX_STORED_BYTES)) throw new Error("bad reference");
    const bytes = Buffer.alloc(stored.bytes);
    const fd = openRunFile(runDir, fileOf(stored.blob));
    try {
      readSync(fd, bytes);
    } finally {
      closeSync(fd);
    }
    if (sha256(bytes) !== stored.blob) throw new Error("its content does not match its name");
    return JSON.parse(bytes.toString());
  } catch (error) {
    throw new UserError(`${join(runDir, fileOf(stored.blob))} is damaged: ${messageOf(error)}`, EXIT.failed);
  }
}

/** Gives a resume its own hold on a big value, so that the older run can be deleted. */
export function carryValue(fromDir: string, toDir: string, stored: Stored | undefined): void {
  if (!stored || "json" in stored) return;
  const value = loadValue(fromDir, stored);
  try {
    mkdirSync(join(toDir, "values"), { recursive: true });
    linkSync(join(fromDir, fileOf(stored.blob)), join(toDir, fileOf(stored.blob)));
  } catch {
    storeValue(toDir, value); // It is there already, or the two runs are on different disks.
  }
}
