import { createWriteStream } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { MB } from "../../guest/support/index.js";

const [KIND, LINK] = [0o170000, 0o120000];
/** The folder in which macOS puts its own attributes, and a repository, whose hooks and settings would be the archive's. */
const LEFT_OUT = /^__MACOSX\/|(^|\/)\.git(\/|$)|\/$/i;

/** Writes a zip's files into `dir`, and resolves to their paths. The library refuses one that leads out, or lies about its size. */
export async function extractZip(
  zip: Uint8Array,
  dir: string,
  limits: { files: number; bytes: number },
): Promise<string[]> {
  const { fromBufferPromise } = (await import("yauzl")).default;
  const archive = await fromBufferPromise(Buffer.from(zip.buffer, zip.byteOffset, zip.length));
  const names: string[] = [];
  let bytes = 0;
  await mkdir(dir, { recursive: true });
  for await (const entry of archive.eachEntry()) {
    const [{ fileName }, mode] = [entry, entry.externalFileAttributes >>> 16];
    if (LEFT_OUT.test(fileName)) continue;
    if ((mode & KIND) === LINK) throw new Error(`the zip's entry ${fileName} is a link`);
    bytes += entry.uncompressedSize;
    if (names.push(fileName) > limits.files || bytes > limits.bytes)
      throw new Error(`it has more than ${limits.files} files or ${limits.bytes / MB} MB`);
    const path = join(dir, fileName);
    await mkdir(dirname(path), { recursive: true });
    await pipeline(
      await archive.openReadStreamPromise(entry),
      createWriteStream(path, { mode: mode & 0o100 ? 0o755 : 0o644 }),
    );
  }
  return names;
}
