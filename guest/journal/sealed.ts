// A value that holds a secret is stored masked, for all who read the run, and sealed, for the script that needs it
// whole. The key lies beside the runs' folders, so that a run's folder can be handed to anybody.

import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { closeSync, existsSync, readdirSync, readSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { clip, EXIT, type Json, type Secrets, UserError } from "../support/index.js";
import type { Stored } from "./events.js";
import { runModes } from "./location.js";
import { openRunFile } from "./run-file.js";
import { carryValue, loadValue, storeValue, syncPath } from "./values.js";

const CIPHER = "aes-256-gcm";
const KEY_FILE = /^\.key-[0-9a-f]{16}$/;
const [KEY_BYTES, NONCE_BYTES, TAG_BYTES] = [32, 12, 16];

const keyNames = new Map<string, string>();

function readKey(runsDir: string, name: string): Buffer {
  if (!KEY_FILE.test(name)) throw new Error("that is not the name of a key");
  const fd = openRunFile(realpathSync(runsDir), name);
  const key = Buffer.alloc(KEY_BYTES);
  readSync(fd, key);
  closeSync(fd);
  return key;
}

function writeKey(runsDir: string, name: string, key: Buffer): void {
  const partial = join(runsDir, `${name}.${process.pid}`);
  writeFileSync(partial, key, { mode: runModes().file });
  syncPath(partial);
  renameSync(partial, join(runsDir, name));
  syncPath(runsDir);
}

/** Two engines may each make one at the same moment, and then both are kept. */
function keyNameIn(runsDir: string): string {
  let name = keyNames.get(runsDir) ?? readdirSync(runsDir).find((one) => KEY_FILE.test(one));
  if (!name) {
    name = `.key-${randomBytes(8).toString("hex")}`;
    writeKey(runsDir, name, randomBytes(KEY_BYTES));
  }
  keyNames.set(runsDir, name);
  return name;
}

/** Like `storeValue`, and `loadValue` then gives it masked. */
export function storeMasked(runDir: string, value: Json, secrets: Secrets): Stored {
  const masked = secrets.maskValue(value);
  const stored = storeValue(runDir, masked);
  const text = masked === value ? undefined : JSON.stringify(value);
  if (text === undefined || text === JSON.stringify(masked)) return stored;
  return { ...stored, sealed: seal(runDir, value, secrets.foundIn(text)) };
}

export type Sealed = NonNullable<Stored["sealed"]>;

/** `found` are the secrets in `value`. */
export function seal(runDir: string, value: unknown, found: string[] = []): Sealed {
  const [key, nonce] = [keyNameIn(dirname(runDir)), randomBytes(NONCE_BYTES)];
  const cipher = createCipheriv(CIPHER, readKey(dirname(runDir), key), nonce);
  const box = Buffer.concat([
    nonce,
    cipher.update(JSON.stringify([value, found])),
    cipher.final(),
    cipher.getAuthTag(),
  ]);
  return { key, box: storeValue(runDir, box.toString("base64")) };
}

/** Returns nothing where the seal cannot be opened, as in a run's folder that was handed on without its key. */
export function unsealIfAble(runDir: string, sealed: unknown): Json | undefined {
  try {
    return unseal(runDir, sealed as Sealed)[0];
  } catch {
    return undefined;
  }
}

/** A value as it was before masking. It is for scripts, and must not be shown. */
export function loadUnmasked(runDir: string, stored: Stored): Json {
  return stored.sealed ? unseal(runDir, stored.sealed)[0] : loadValue(runDir, stored);
}

/** What was masked in these values. A resume must mask it too, although its own environment may no longer have it. */
export function secretsSealedIn(runDir: string, all: (Stored | undefined)[]): string[] {
  return [...new Set(all.flatMap((stored) => (stored?.sealed ? unseal(runDir, stored.sealed)[1] : [])))];
}

function unseal(runDir: string, { key, box: stored }: Sealed): [value: Json, secrets: string[]] {
  const box = Buffer.from(String(loadValue(runDir, stored)), "base64");
  try {
    const decipher = createDecipheriv(CIPHER, readKey(dirname(runDir), key), box.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(box.subarray(-TAG_BYTES));
    return JSON.parse(
      Buffer.concat([decipher.update(box.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString(),
    );
  } catch {
    const path = join(dirname(runDir), clip(key, 40));
    throw new UserError(
      `${basename(runDir)} has a value with a secret in it, whose key ${path} is missing or damaged`,
      EXIT.failed,
    );
  }
}

/** `carryValue`, for both forms of a value and for its key. */
export function carryMasked(fromDir: string, toDir: string, stored: Stored | undefined): void {
  carryValue(fromDir, toDir, stored);
  if (!stored?.sealed) return;
  const { key, box } = stored.sealed;
  carryValue(fromDir, toDir, box);
  const [from, to] = [dirname(fromDir), dirname(toDir)];
  if (existsSync(join(from, key)) && !existsSync(join(to, key))) writeKey(to, key, readKey(from, key));
}
