// Edits a repository at random, and holds each reuse against a judge that knows nothing of traces: it reads the files itself.
import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect } from "vitest";
import { programTest } from "./rigs/programs.js";
import { nights, taking } from "./rigs/reuse.js";

const PATHS = ["src/a.js", "src/b.js", "src/deep/c.js", "src/d:1.js", "doc/e.md"];
/** Many look like what the comparison ignores. Each comes in two versions. */
const LINES = (dir) =>
  [1, 2].flatMap((n) => [
    `guard(${n})`,
    `plain ${n}`,
    `Wall time: 0.${n} seconds`,
    `Chunk ID: ab${n}`,
    `-rw-r--r-- 1 root root ${n} Jan  ${n} 10:00 guard.js`,
    `total ${n}`,
    `Today's date is 2027-01-0${n}.`,
    `<current_date>2027-01-0${n}</current_date>`,
    `guard ${dir}/src/${n}`,
    `/tmp/agent-compose-call-aaaaa${n}`,
  ]);

const text = (dir, path) =>
  lstatSync(join(dir, path), { throwIfNoEntry: false }) ? readFileSync(join(dir, path), "utf8") : null;
const filesOf = (dir) => PATHS.filter((path) => path.startsWith("src/") && text(dir, path) !== null);
const matches = (dir, withNumbers) =>
  filesOf(dir).flatMap((path) =>
    text(dir, path)
      .split("\n")
      .flatMap((line, at) => (line.includes("guard") ? [[path, withNumbers && at, line]] : [])),
  );
const entries = (dir) => readdirSync(join(dir, "src")).sort();

/** For each program, a tool call and all that it tells of the repository. */
const LOOKS = {
  codex: [
    [() => ({ command: "cat src/a.js" }), (dir) => text(dir, "src/a.js")],
    [() => ({ command: "grep -r guard src" }), (dir) => matches(dir, false)],
    [() => ({ command: "rg -n guard src" }), (dir) => matches(dir, true)],
    [
      () => ({ command: "ls -l src" }),
      (dir) => entries(dir).map((name) => [name, lstatSync(join(dir, "src", name)).mode]),
    ],
    // Codex reads errors from a pipe of their own, and so shows them before or after the output by chance.
    [() => ({ command: "ls -l doc/none 2>&1; cat src/b.js" }), (dir) => text(dir, "src/b.js")],
  ],
  claude: [
    [(dir) => ({ tool: "Read", input: { file_path: `${dir}/src/a.js` } }), (dir) => text(dir, "src/a.js")],
    [
      () => ({ tool: "Grep", input: { pattern: "guard", path: "src", output_mode: "content" } }),
      (dir) => matches(dir, true),
    ],
    [() => ({ tool: "Glob", input: { pattern: "src/**/*.js" } }), filesOf],
  ],
};

const edit = fc.record({
  kind: fc.constantFrom("twin", "twin", "insert", "reverse", "remove", "chmod"),
  path: fc.constantFrom(...PATHS),
  n: fc.nat(1000),
});

function apply(w, { kind, path, n }) {
  const all = LINES(w.dir);
  const lines = text(w.dir, path)?.split("\n").slice(0, -1) ?? [];
  const at = n % (lines.length || 1);
  if (kind === "remove") return w.sh(`rm -f '${path}'`);
  if (kind === "twin") lines[at] = all[(all.indexOf(lines[at]) + all.length / 2) % all.length];
  if (kind === "insert" || lines.length === 0) lines.splice(at, 0, all[n % all.length]);
  if (kind === "reverse") lines.reverse();
  w.write({ [path]: `${lines.join("\n")}\n` });
  if (kind === "chmod") w.sh(`chmod ${n % 2 ? 755 : 644} '${path}'`);
}

// `REUSE_SEEDS=1-40` runs other seeds than CI does.
const [first, last = first] = (process.env.REUSE_SEEDS ?? "1").split("-").map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, step) => first + step);

for (const [provider, looks] of Object.entries(LOOKS))
  programTest(provider).each(seeds)(
    `${provider} reuses an answer only if all that it saw holds, for seed %i`,
    async (seed) => {
      const seen = [];
      const w = await nights(
        (request) => {
          const [call, view] = looks[/Look (\d)/.exec(JSON.stringify(request.body))[1]];
          return taking([call(w.dir)], () => String(seen.push(view(w.dir)) - 1))(request);
        },
        `return pipeline(${JSON.stringify([...looks.keys()])}, (n) => agent("Look " + n, { cache: "30d" }));`,
        ...["--provider", provider],
      );
      const lines = fc.array(fc.constantFrom(...LINES(w.dir)), { minLength: 3, maxLength: 6 });
      const texts = fc.sample(fc.noBias(lines), { seed, numRuns: PATHS.length });
      w.write(Object.fromEntries(PATHS.map((path, at) => [path, `${texts[at].join("\n")}\n`])));
      let before = (await w.night()).result;
      for (const next of fc.sample(fc.noBias(edit), { seed, numRuns: 6 })) {
        apply(w, next);
        const { result } = await w.night();
        const now = looks.map(([, view]) => view(w.dir));
        expect(
          result.map((answer) => seen[answer]),
          JSON.stringify(next),
        ).toEqual(now);
        const paidInVain = now.filter(
          (view, at) => result[at] > Math.max(...before) && JSON.stringify(view) === JSON.stringify(seen[before[at]]),
        );
        expect(paidInVain, JSON.stringify(next)).toEqual([]);
        before = result;
      }
    },
  );
