import type { Places } from "./trace.js";

const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** Returns a function that puts each of `to` where a text has the path of `from`, or of something below that. */
export function movingPaths(from: Places, to: Places): (text: string) => string {
  const moves = new Map(
    [[from.home, to.home] as const, [from.root, to.root] as const].filter(([path]) => path.length > 1),
  );
  const paths = [...moves.keys()].sort((a, b) => b.length - a.length).map(escaped);
  // In JSON, a path can follow the letter of an escape.
  const pattern = new RegExp(`(?<=^|[^\\w./-]|\\\\[nt]|file://)(?:${paths.join("|")})(?![\\w-]|\\.\\w)`, "g");
  return (text) => (moves.size > 0 ? text.replace(pattern, (path) => String(moves.get(path))) : text);
}

/** These stand for the places in what is hashed. No path has a NUL. */
export const ANY_PLACES: Places = { root: "\0root", home: "\0home" };

/** Says whether a path is spelt the same in JSON, in a script and in quotes, so that each mention of it can be found. */
export const isPlainPath = (path: string): boolean => /^[\w /.@+,=-]+$/.test(path);
