import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./world.js";

/**
 * Puts the stand-in in the place of `codex` for a world. `behaviour` runs in the stand-in's process, so it can use
 * only its argument; what it returns is the reply, by default "re: " and the prompt. A reply costs 100 tokens.
 */
export function standIn({ base, env }, behaviour = () => {}, data = null) {
  const dir = join(base, "stand-in");
  mkdirSync(dir);
  Object.assign(env, { CODEX_BIN: join(ROOT, "test/rigs/stand-in.mjs"), STAND_IN_DIR: dir });
  const behave = (next, nextData = data) => {
    const code = `export default ${next};\nexport const data = ${JSON.stringify(nextData)};`;
    writeFileSync(join(dir, "next.mjs"), code);
    renameSync(join(dir, "next.mjs"), join(dir, "behaviour.mjs"));
  };
  behave(behaviour);
  const file = join(dir, "launches");
  const launches = () => (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1).map(JSON.parse) : []);
  let seen = 0;
  return {
    dir,
    behave,
    launches,
    /** The prompts that were launched since this was last called. */
    take() {
      const fresh = launches().slice(seen);
      seen += fresh.length;
      return fresh.map(({ prompt }) => prompt);
    },
    /** Lets go of the launches that wait in `until(name)`. */
    release: (name) => writeFileSync(join(dir, name), ""),
  };
}
