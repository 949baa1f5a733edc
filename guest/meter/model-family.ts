// A program's default model is often newer than the price list. It then costs about what its last version did.

/** These words say how finished a model is, and nothing of its size. */
const STAGES = ["latest", "preview", "exp", "beta"];

/** `claude-opus-5-6-20270101` has the words `claude` and `opus`, and the version 506. */
function partsOf(name: string): { words: string[]; version?: number } {
  const parts = name.replace(/\[.*\]$|[-@]\d{4}-?\d\d-?\d\d/g, "").match(/[a-z]+|\d+/g) ?? [];
  const [major, minor = 0] = parts.filter((part) => /^\d\d?$/.test(part)).map(Number);
  return {
    words: parts.filter((part) => /\D/.test(part) && !STAGES.includes(part)),
    version: major === undefined ? major : major * 100 + minor,
  };
}

/**
 * Returns those of `listed` that are of a model's family, the nearest version first. A family shares the words of its
 * names. A name may also add words to a family of two or more, as `gpt-6-sol-max` does to `gpt-6-sol`.
 */
export function relativesOf(model: string, listed: string[]): string[] {
  const { words, version } = partsOf(model);
  if (version === undefined) return [];
  return listed
    .flatMap((name) => {
      const other = partsOf(name);
      const added = words.length - other.words.length;
      const isKin = other.words.every((word) => words.includes(word)) && (added === 0 || other.words.length > 1);
      return isKin && other.version !== undefined ? { name, added, distance: Math.abs(other.version - version) } : [];
    })
    .sort((a, b) => a.added - b.added || a.distance - b.distance)
    .map(({ name }) => name);
}
