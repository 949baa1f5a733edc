// A run's files are stored as they are, and a diff is masked when somebody asks for it, perhaps in a shell that has
// none of the run's secrets. So a run keeps what it takes to recognise them, and not the secrets themselves.

import { closeSync, existsSync, fstatSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { jsonOrNothing, MB, Secrets, sha256 } from "../support/index.js";
import type { RunState } from "./fold.js";
import { openRunFile } from "./run-file.js";
import { seal, unsealIfAble } from "./sealed.js";
import { syncPath } from "./values.js";

const FILE = "fingerprints.json";
const BASE = 16_777_619;

/** `rolling` finds the few places in a text at which `hash` is worth working out. */
const fingerprints = z.array(z.object({ bytes: z.int().min(1), rolling: z.int(), hash: z.string() }));
type Fingerprint = z.output<typeof fingerprints>[number];

const roll = (sum: number, byte: number): number => (Math.imul(sum, BASE) + byte) | 0;

function readFingerprints(runDir: string): Fingerprint[] {
  if (!existsSync(join(runDir, FILE))) return [];
  const fd = openRunFile(runDir, FILE);
  try {
    const sealed = fstatSync(fd).size < MB ? jsonOrNothing(readFileSync(fd, "utf8")) : undefined;
    return fingerprints.safeParse(unsealIfAble(runDir, sealed)).data ?? [];
  } finally {
    closeSync(fd);
  }
}

/** A resume takes over those of the run in `earlierDir`, whose files it takes over too. */
export function writeFingerprints(runDir: string, { forms }: Secrets, earlierDir?: string): void {
  const own = forms.map((form) => {
    const bytes = Buffer.from(form);
    return { bytes: bytes.length, rolling: bytes.reduce(roll, 0), hash: sha256(bytes) };
  });
  const all = new Map([...own, ...(earlierDir ? readFingerprints(earlierDir) : [])].map((one) => [one.hash, one]));
  if (all.size === 0) return;
  // They are sealed, since a weak password could be guessed from its hash.
  writeFileSync(join(runDir, FILE), JSON.stringify(seal(runDir, [...all.values()])));
  syncPath(join(runDir, FILE));
}

/** Returns those of a run's secrets that are in `text`. */
export function secretsOfRunIn(runDir: string, text: Buffer | string): string[] {
  const known = readFingerprints(runDir);
  const data = known.length > 0 ? Buffer.from(text) : Buffer.alloc(0);
  const hashes = new Set(known.map(({ hash }) => hash));
  const found = new Set<string>();
  for (const length of new Set(known.map(({ bytes }) => bytes).filter((bytes) => bytes <= data.length))) {
    const wanted = new Set(known.filter(({ bytes }) => bytes === length).map(({ rolling }) => rolling));
    let [sum, weight] = [0, 1];
    for (let at = 0; at < data.length; at++) {
      sum = roll(sum, data[at] as number);
      if (at < length) weight = Math.imul(weight, BASE);
      else sum = (sum - Math.imul(weight, data[at - length] as number)) | 0;
      if (at + 1 < length || !wanted.has(sum)) continue;
      const part = data.subarray(at + 1 - length, at + 1);
      if (hashes.has(sha256(part))) found.add(part.toString());
    }
  }
  return [...found];
}

/** Returns what masks `text`, which comes from a run's files. Where there are no fingerprints, this process's own variables must do. */
export function secretsFor(runDir: string, { header }: RunState, text: Buffer | string): Secrets {
  const patterns = z.array(z.string()).safeParse(header?.options.redactEnv).data;
  return Secrets.in(process.env, patterns).with(secretsOfRunIn(runDir, text));
}
