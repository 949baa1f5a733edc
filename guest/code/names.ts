// A file's name is any bytes. Here it is text in which each byte that is not UTF-8 is a lone surrogate, so none is lost.

import { isUtf8 } from "node:buffer";
import { join } from "node:path";

const ESCAPE = 0xdc00;
const ESCAPED = /([\udc80-\udcff]+)/u;

export function nameOf(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString("latin1").replace(/[\x80-\xff]+/g, (run) => {
    const part = Buffer.from(run, "latin1");
    return isUtf8(part) ? part.toString() : String.fromCharCode(...[...part].map((byte) => ESCAPE + byte));
  });
}

export function bytesOfName(name: string): Buffer {
  // Latin-1 keeps the low byte of each character.
  return Buffer.concat(name.split(ESCAPED).map((part, at) => Buffer.from(part, at % 2 ? "latin1" : "utf8")));
}

/** Returns a path in the form that `node:fs` needs. */
export const asFsPath = (path: string): string | Buffer => (ESCAPED.test(path) ? bytesOfName(path) : path);

export const onDisk = (...parts: string[]): string | Buffer => asFsPath(join(...parts));

export const nulSeparated = (paths: string[]): Buffer => bytesOfName(paths.map((path) => `${path}\0`).join(""));

/** Returns paths for a command of git that reads one a line, and has no `-z`. */
export function quotedLines(paths: string[]): Buffer {
  return bytesOfName(paths.map((path) => `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"\n`).join(""));
}

/** Returns a test for whether a path is one of `folders`, or lies below one. */
export function belowAny(folders: Iterable<string>): (path: string) => boolean {
  const names = new Set(folders);
  const isBelow = (path: string): boolean =>
    names.has(path) || (path.includes("/") && isBelow(path.slice(0, path.lastIndexOf("/"))));
  return isBelow;
}
