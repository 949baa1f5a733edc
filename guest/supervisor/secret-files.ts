import { createReadStream, lstatSync, readdirSync } from "node:fs";

/** A shorter secret, such as the password "postgres", is found in files that have nothing to do with it. */
const MIN_SECRET_LENGTH = 12;

async function holdsAny(file: Buffer, secrets: Buffer[]): Promise<boolean> {
  const overlap = Math.max(...secrets.map(({ length }) => length));
  let window = Buffer.alloc(0);
  for await (const chunk of createReadStream(file)) {
    window = Buffer.concat([window.subarray(-overlap), chunk]);
    if (secrets.some((secret) => window.includes(secret))) return true;
  }
  return false;
}

/** Resolves to the files below `top` that changed after `sinceMs` and hold a secret. Paths are bytes, as names may be any. */
export async function filesWithSecrets(
  top: string,
  { sinceMs, skipped }: { sinceMs: number; skipped: string[] },
  values: string[],
): Promise<Buffer[]> {
  const secrets = values.filter(({ length }) => length >= MIN_SECRET_LENGTH).map((value) => Buffer.from(value));
  const found: Buffer[] = [];
  const folders = secrets.length > 0 ? [Buffer.from(top.replace(/\/?$/, "/"))] : [];
  for (let folder = folders.pop(); folder; folder = folders.pop()) {
    for (const name of readdirSync(folder, "buffer")) {
      const path = Buffer.concat([folder, name]);
      const stats = skipped.includes(String(path)) ? undefined : lstatSync(path, { throwIfNoEntry: false });
      if (stats?.isDirectory()) folders.push(Buffer.concat([path, Buffer.from("/")]));
      else if (stats?.isFile() && stats.ctimeMs > sinceMs && (await holdsAny(path, secrets))) found.push(path);
    }
  }
  return found;
}
