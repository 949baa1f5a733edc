const LONG = 18;
/** Labels that begin with this many of the same characters are of one family. */
const FAMILY = 8;

function sharedStart(labels: string[]): string {
  return labels.reduce((start, label) => {
    let length = 0;
    while (length < start.length && start[length] === label[length]) length++;
    return start.slice(0, length);
  });
}

/** Shorter forms of long labels, which leave out the words and folders that their whole family begins with. */
export function shortLabels(labels: string[]): Map<string, string> {
  const families = new Map<string, string[]>();
  for (const label of new Set(labels.filter(({ length }) => length > LONG))) {
    const family = families.get(label.slice(0, FAMILY)) ?? [];
    family.push(label);
    families.set(label.slice(0, FAMILY), family);
  }
  const short = new Map<string, string>();
  for (const family of families.values()) {
    const cut = family.length > 1 ? sharedStart(family).search(/[\s/\\:._-][^\s/\\:._-]*$/) : 0;
    if (cut > 1) for (const label of family) short.set(label, `…${label.slice(cut)}`);
  }
  return short;
}
