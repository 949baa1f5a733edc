import { clip } from "./text.js";

const MAX_NAMED_FILES = 1000;
const FILE_HEADER = /(?<=^|\n)diff --git [^\n]*? "?b\/([^\n]*?)"?(?=\n|$)/g;

/** Returns each file's part of a patch, with the position at which that part ends. */
export function filesOfPatch(patch: string): { path: string; text: string; end: number }[] {
  const headers = [...patch.matchAll(FILE_HEADER)];
  return headers.map(({ index, 1: path = "" }, at) => {
    const end = headers[at + 1]?.index ?? patch.length;
    return { path, text: patch.slice(index, end), end };
  });
}

/** Keeps at most the first `maxBytes` of a text. A cut says so, names the files of a diff that it leaves out, and ends with `advice`. */
export function cutText(text: string, maxBytes: number, advice: string): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const start = Buffer.from(text.slice(0, maxBytes)).subarray(0, maxBytes);
  // It ends with a whole line where it can, since the first half of a secret would not be masked.
  const lines = start.subarray(0, start.lastIndexOf("\n") + 1 || undefined);
  const kept = new TextDecoder("utf-8", { ignoreBOM: true }).decode(lines, { stream: true });
  const paths = [...new Set(filesOfPatch(text).flatMap(({ path, end }) => (end > kept.length ? path : [])))];
  const named = paths.slice(0, MAX_NAMED_FILES).map((path) => clip(path, 300));
  const more = paths.length > named.length ? ` and ${paths.length - named.length} more` : "";
  const files = paths.length > 0 ? ` Left out, in whole or in part: ${named.join(", ")}${more}.` : "";
  return `${kept.replace(/\n$/, "")}\n\n[This is cut short here, to fit in ${maxBytes} bytes.${files} ${advice}]\n`;
}
