import { distance } from "fastest-levenshtein";

/** ` Did you mean "x"?` for the nearest of `known`, or nothing if none is near. */
export function didYouMean(word: string, known: Iterable<string>): string {
  const typed = word.toLowerCase();
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const candidate of known) {
    const lower = candidate.toLowerCase();
    const extendsIt = typed.length >= 4 && lower.startsWith(typed);
    const apart = Math.min(distance(typed, lower), extendsIt ? 2 : Infinity);
    if (apart < bestDistance) [best, bestDistance] = [candidate, apart];
  }
  return best === undefined ? "" : ` Did you mean "${best}"?`;
}
