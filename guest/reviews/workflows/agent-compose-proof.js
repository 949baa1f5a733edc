export const meta = {
  name: "agent-compose-proof",
  description: "Gather evidence about a change, by commands alone. The built-in fix runs it",
};

// `commit` is the change, and `fork` the commit of the base on which it stands.
const { name, test, fork, commit, proves } = args;

const TEST_FILE =
  /(^|\/)(tests?|specs?|__tests__|__snapshots__|testdata|fixtures|e2e)\/|[._-](test|spec)s?\.[^/]+$|(^|\/)(test_[^/]*|tests?\.\w+|conftest\.py)$|[a-z]Tests?\.\w+$/;
/** A test's name is the last group that matches. */
const DECLARATION =
  /\b(?:[xf]?(?:it|test)|specify)(?:\.\w+)*\s*\(?\s*(["'`])(.+?)\1|\b(?:def|func|fn|void|function|fun)\s+(test\w*)/i;
const SKIP = /\b(x(it|test|describe)\b|(it|test|describe)\.(skip|todo)|t\.Skip|skipTest|pytest\.skip)|^\s*(@[\w.]*(skip|xfail|disabled|ignore)|#\[ignore|skip\b)/i;
const ANNOTATION = /^\s*(@|#\[)/;
const SHOWN_DIFF = 100_000;

const tree = await worktree({ base: { commit }, scratch: true, label: `${name}: checkout for the proof`, phase: "test" });

async function git(what, ...words) {
  const options = { label: `${name}: ${what}`, phase: "test", rejectOnFailure: true, inputs: [] };
  return tree.shell(["git", "--literal-pathspecs", "-c", "core.quotePath=false", ...words], options);
}
const DIFF = ["diff", "--no-renames", "--no-ext-diff", "--no-color"];

/** Returns what a diff with all of its file's lines does to the tests that were there, by their names. */
function testsIn(lines) {
  const nameIn = (line) => DECLARATION.exec(line)?.slice(2).find(Boolean);
  const namesIn = (marks) => new Set(lines.filter((line) => marks.includes(line[0])).map(nameIn));
  const [before, after] = [namesIn(" -"), namesIn(" +")];
  const found = new Map();
  let [current, depth, skipsNext] = [undefined, 0, false];
  for (const line of lines) {
    const [mark, text] = [line[0], line.slice(1)];
    if (!text.trim()) continue;
    const [declared, indent] = [nameIn(text), text.search(/\S/)];
    const skips = mark === "+" && SKIP.test(text);
    if (declared) [current, depth] = [declared, indent];
    else if (indent <= depth) current = undefined;
    if (!current) skipsNext = ANNOTATION.test(text) && (skips || skipsNext);
    else if (before.has(current) && (mark !== " " || skipsNext)) {
      const what = !after.has(current) ? "deletes" : skips || skipsNext ? "skips" : "edits";
      if (found.get(current) !== "skips") found.set(current, what);
    }
    if (declared) skipsNext = false;
  }
  return { found, hasNames: [...before].some(Boolean) };
}

async function touchedIn({ status, path }) {
  const { stdout, outputTruncated } = await git(`tests in ${path}`, ...DIFF, "--unified=1000000", fork, commit, "--", path);
  const lines = stdout.split("\n");
  const body = lines.slice(lines.findIndex((line) => line.startsWith("@@")) + 1);
  const { found, hasNames } = testsIn(body);
  const named = [...found].map(([one, what]) => ({ what, path, test: one }));
  if (named.length > 0 && !outputTruncated) return named;
  // New tests beside the old ones are no edit. What cannot be told apart is named as a whole.
  const onlyAdds = hasNames && !outputTruncated && !body.some((line) => line[0] === "-" || (line[0] === "+" && SKIP.test(line.slice(1))));
  return onlyAdds ? [] : [{ what: status === "D" ? "deletes" : "edits", path }];
}

const listed = await git("files", ...DIFF, "--name-status", "-z", fork, commit);
if (listed.outputTruncated) throw new Error("the change has too many files to be listed");
const files = [...listed.stdout.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, status, path]) => ({ status, path }));
const tests = files.filter(({ path }) => TEST_FILE.test(path));

const touched = [];
for (const file of tests.filter(({ status }) => status !== "A")) touched.push(...(await touchedIn(file)));

let { stdout: diff } = await git("diff", ...DIFF, fork, commit);
if (diff.length > SHOWN_DIFF) {
  const shown = diff.slice(0, SHOWN_DIFF);
  const whole = shown.split("\n").filter((line) => line.startsWith("diff --git ")).slice(0, -1);
  const left = files.map(({ path }) => path).filter((path) => !whole.some((header) => header.endsWith(` b/${path}`)));
  diff = `${shown}\n\n[The diff is cut short here. Left out, in whole or in part: ${left.join(", ")}. Read these files before you answer, or run git diff ${fork} ${commit} -- PATH.]`;
}
if (!proves) return { diff, touched };

const kept = tests.filter(({ status }) => status !== "D").map(({ path }) => path);
await git("back to the base", "read-tree", "-u", "--reset", fork);
if (kept.length > 0) await git("the change's tests", "checkout", commit, "--", ...kept);
const { success, exitCode, output, outputTruncated } = await tree.shell(test, { label: `${name}: proof`, phase: "test" });
return { diff, touched, testFiles: kept, onBase: { success, exitCode, output, outputTruncated } };
