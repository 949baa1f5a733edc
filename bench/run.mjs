// `npm run bench [names]`. Each figure is a ratio to a baseline from the same run, or an amount of memory. Linux only.
import { build, install } from "../scripts/setup.mjs";

const ALL = ["engine", "daemon", "code", "reuse", "subjects", "team", "gateway", "history", "page", "temporal", "soak"];
const names = process.argv.slice(2);
const unknown = names.find((name) => !ALL.includes(name));
if (unknown) {
  console.error(`error: there is no benchmark "${unknown}": choose from ${ALL.join(", ")}`);
  process.exit(2);
}

install();
build();
for (const name of names.length > 0 ? names : ALL) {
  console.log(`\n${name}`);
  await (await import(`./${name}.mjs`)).default();
}
