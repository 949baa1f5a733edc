// What a merge and a second review pay for.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { makeRepository } from "./code.mjs";
import { offline } from "./real-codex.mjs";
import { META, place, row } from "./rig.mjs";

const MERGE = `${META}const changes = await pipeline(Array.from({ length: 50 }, (_, number) => number), async (number) => {
  const tree = await worktree();
  await tree.shell("touch " + (number === args ? "broken" : number));
  return tree.change();
});
const { merged, rejected } = await merge(changes, { check: 'echo >>"$LAUNCHES"; test ! -f broken' });
if (merged.length !== 49 || rejected[0].change !== changes[args]) throw new Error("it rejected the wrong change");
return merged.length;`;

export default async function reuse() {
  const p = place({ "../launches": "", "merge.js": MERGE });
  p.env.LAUNCHES = join(p.base, "launches");
  try {
    makeRepository(p.dir, 1000);
    await p.cli("workflow", "run", "merge.js", "--args", "49", "--allow-shell");
    row("checks for a merge of 50, one of them broken", readFileSync(p.env.LAUNCHES).length, "", { goal: 15 });
  } finally {
    p.remove();
  }
  offline(new URL("rechecks.mjs", import.meta.url).href);
}
