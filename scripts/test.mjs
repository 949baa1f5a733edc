// `npm test`: sets itself up, runs the tests that its arguments name (by default all), and names those that it skipped.
import { join } from "node:path";
import { build, install, root } from "./setup.mjs";

install();
// `npm ci` refuses a lock file that lacks the programs' builds for other systems. This keeps to it all the same.
install(join(root, "test/programs"), ["install", "--no-save"]);
build();

const { startVitest } = await import("vitest/node");
const vitest = await startVitest("test", process.argv.slice(2), { root, watch: false });
const tests = vitest.state.getTestModules().flatMap((module) => [...module.children.allTests()]);
await vitest.close();

const [passed, failed, skipped] = ["passed", "failed", "skipped"].map((state) =>
  tests.filter((test) => test.result().state === state),
);
for (const { fullName } of skipped) console.log(`skipped: ${fullName}`);
console.log(`${passed.length} passed, ${failed.length} failed, ${skipped.length} skipped`);
const mustRunAll = process.env.CI === "true" && skipped.length > 0;
if (mustRunAll) console.error("Under CI=true, a skipped test is a failure.");
process.exit(process.exitCode || (failed.length > 0 || passed.length === 0 || mustRunAll ? 1 : 0));
