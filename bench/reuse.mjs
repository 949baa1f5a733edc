// What a second review and a merge pay for, in calls.
import { appendFileSync, chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { makeRepository } from "./code.mjs";
import { META, place, row } from "./rig.mjs";

/** A reviewer that finds nothing. */
const REVIEWER = `#!/bin/sh
cat >/dev/null
printf '%s\\n' '{"type":"thread.started","thread_id":"t"}' \\
  '{"type":"item.completed","item":{"type":"agent_message","text":"{\\"findings\\": []}"}}' \\
  '{"type":"turn.completed","usage":{"input_tokens":80,"cached_input_tokens":0,"output_tokens":20}}'
case "$1" in exec) echo >>"$LAUNCHES" ;; esac`;

const MERGE = `${META}const changes = await pipeline(Array.from({ length: 50 }, (_, number) => number), async (number) => {
  const tree = await worktree();
  await tree.shell("touch " + (number === args ? "broken" : number));
  return tree.change();
});
const { merged, rejected } = await merge(changes, { check: 'echo >>"$LAUNCHES"; test ! -f broken' });
if (merged.length !== 49 || rejected[0].change !== changes[args]) throw new Error("it rejected the wrong change");
return merged.length;`;

export default async function reuse() {
  const p = place({ "../reviewer": REVIEWER, "../launches": "", "merge.js": MERGE });
  Object.assign(p.env, { CODEX_BIN: join(p.base, "reviewer"), LAUNCHES: join(p.base, "launches") });
  chmodSync(p.env.CODEX_BIN, 0o755);
  const launches = async (...words) => {
    p.write("../launches", "");
    await p.cli("workflow", "run", ...words);
    return readFileSync(p.env.LAUNCHES).length;
  };
  const review = () => launches("nightly-review", "--arg", "paths=src/**");
  try {
    makeRepository(p.dir, 1000);
    const first = await review();
    for (let number = 0; number < 10; number++) appendFileSync(join(p.dir, `src/${number}/0/file-${number}.js`), "\n");
    const second = await review();
    const detail = `${second} against ${first}`;
    row("calls of a second review, 10 of 1,000 files changed", (100 * second) / first, "%", { goal: 3, detail });

    const checks = await launches("merge.js", "--args", "49", "--allow-shell");
    row("checks for a merge of 50, one of them broken", checks, "", { goal: 15 });
  } finally {
    p.remove();
  }
}
