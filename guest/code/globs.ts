import { posix } from "node:path";
import picomatch from "picomatch";
import { clip, oneLine } from "../support/index.js";
import { belowAny } from "./names.js";

/** Returns a test for whether a path is among a call's `inputs`. A folder stands for all that is in it, and `!` takes paths out. */
export function inputsMatcher(inputs: string[]): (path: string) => boolean {
  const tidy = (glob: string): string => posix.normalize(glob).replace(/\/$/, "").replace(/^\.$/, "**");
  const matcherOf = (globs: string[]): ((path: string) => boolean) => {
    // A name such as `app/[id]/page.tsx` is meant as it is written.
    const isNamed = belowAny(globs);
    const patterns = globs.filter((glob) => /[*?[{(]/.test(glob)).flatMap((glob) => [glob, `${glob}/**`]);
    const matches = patterns.length > 0 ? picomatch(patterns, { dot: true }) : () => false;
    return (path) => isNamed(path) || matches(path);
  };
  const wanted = inputs.filter((glob) => !glob.startsWith("!")).map(tidy);
  const barred = inputs.filter((glob) => glob.startsWith("!")).map((glob) => tidy(glob.slice(1)));
  const [isWanted, isBarred] = [
    matcherOf(wanted.length === 0 && barred.length > 0 ? ["**"] : wanted),
    matcherOf(barred),
  ];
  return (path) => isWanted(path) && !isBarred(path);
}

/** Returns a text such as `a.txt, b.txt and 3 more`. */
export function namesText(paths: string[], most: number = 5): string {
  const shown = paths
    .slice(0, most)
    .map((path) => clip(oneLine(path), 200))
    .join(", ");
  return paths.length > most ? `${shown} and ${paths.length - most} more` : shown;
}

export const DOTENV = /(^|\/)(\.env(rc|[._-][^/]*)?|[^/]+\.env)$/i;
