// Repositories as people have them.

import { expect, test, vi } from "vitest";
import { COMMIT } from "../../../test/rigs/code.js";
import { engineOn, repository } from "../../../test/rigs/engine.js";

const read = (path, options = {}) =>
  `return agent("cat ${path}", ${JSON.stringify({ permissions: "read-only", inputs: [path], ...options })});`;
const change = (command) =>
  `const tree = await worktree(); await tree.shell(${JSON.stringify(command)}); return tree.change();`;
const SUBMODULE = `echo one > a.txt; mkdir ../lib; (cd ../lib; echo one > x; ${COMMIT}); git init -q -b main; git -c protocol.file.allow=always submodule -q add "$PWD/../lib" lib`;

const HIDDEN_EDITS = [
  [
    "git is told not to look at",
    "echo one > x; echo one > a.txt",
    "x",
    "git update-index --assume-unchanged x; echo two > x",
  ],
  ["git is told to skip", "echo one > x", "x", "git update-index --skip-worktree x; echo two > x"],
  ["lies in a submodule", SUBMODULE, "lib/x", "cd lib; echo two > x; git commit -qam two; cd ..; git commit -qam two"],
  ["lies behind a link", "mkdir real; echo one > real/x; ln -s real link", "link/x", "echo two > real/x"],
  ["is a link to a link", "echo one > real; ln -s real middle; ln -s middle x", "x", "echo two > real"],
  ["lies outside the repository", "echo one > ../outside; ln -s ../outside x", "x", "echo two > ../outside"],
  ["git ignores", "echo one > x; echo x > .gitignore", "x", "echo two > x"],
];

test.each(HIDDEN_EDITS)("a resume sees a change to an input that %s", async (_what, start, path, edit) => {
  const made = repository(start);
  const run = engineOn(made);
  await run(read(path));
  expect((await run(read(path), { resume: true })).launched).toEqual([]);
  made.sh(edit);
  expect((await run(read(path), { resume: true })).result).toBe("two");
});

test.each(HIDDEN_EDITS)("the cache sees a change to an input that %s", async (_what, start, path, edit) => {
  const made = repository(start);
  const [run, body] = [engineOn(made), read(path, { cache: "1d" })];
  await run(body);
  expect((await run(body)).launched).toEqual([]);
  made.sh(edit);
  expect((await run(body)).result).toBe("two");
});

test.each([
  [
    "an edit with the same size and time is seen",
    "touch -r a.txt ../time; echo two > a.txt; touch -r ../time a.txt",
    1,
  ],
  ["a file that was only touched is no change", "touch -d tomorrow a.txt", 0],
])("outside git, %s", async (_what, edit, launches) => {
  const made = repository();
  made.sh("rm -rf .git");
  const run = engineOn(made);
  await run(read("a.txt"));
  made.sh(edit);
  expect((await run(read("a.txt"), { resume: true })).launched).toHaveLength(launches);
});

test("an edit that a reader saw, and that was undone before the run ended, is not forgotten", async () => {
  const run = engineOn(repository());
  const body = `const seen = await agent("test -e ../again || echo two > a.txt; touch ../again; cat a.txt", { permissions: "read-only" });
    await agent("git checkout -q a.txt", { permissions: "read-only" });
    return seen;`;
  await run(body);
  expect((await run(body, { resume: true })).result).toBe("one");
});

/** This filter needs a key in the repository's own folder, as git-crypt's does. */
const CRYPT = `git init -q -b main; mkdir .git/git-crypt; echo n-za-m > .git/git-crypt/key; echo 'secret* filter=git-crypt' > .gitattributes
  for way in clean smudge; do git config filter.git-crypt.$way 'tr a-z "$(cat "$(git rev-parse --git-dir)/git-crypt/key")"'; done; echo old > secret`;

test("a worktree reads and commits through the repository's own filters", async () => {
  const made = repository(CRYPT);
  const { result } = await engineOn(made)(change("cp secret seen; echo new > secret-too"));
  expect(made.sh(`git show ${result.commit}:seen ${result.commit}:secret-too`)).toBe("old\narj");
});

test("where a filter that encrypts has no key, plain text is never committed", async () => {
  const made = repository(CRYPT);
  made.sh("git config --remove-section filter.git-crypt; rm secret; git checkout -q secret");
  const { run } = await engineOn(made)(change("echo new > secret-too"));
  expect(run.error.message).toContain("secret-too would be committed as plain text");
  expect(
    made.sh(`git for-each-ref refs/heads/agent-compose; cat ${run.calls[1].saved.unstored}/files/secret-too`),
  ).toBe("new");
});

test("an idle worktree has no change, although its attributes would store a blob otherwise", async () => {
  const made = repository("printf 'a\\r\\n' > win.txt");
  made.sh("echo '*.txt text eol=lf' > .gitattributes; git add .gitattributes; git commit -qm attributes");
  expect((await engineOn(made)(change("touch win.txt"))).result).toBe(null);
});

test("a worktree of a partial, sparse clone has all its files", async () => {
  const made = repository("mkdir far; echo far > far/x; echo one > a.txt");
  made.sh(
    `git config uploadpack.allowFilter true; cd ..; mv repository source; git clone -q --filter=blob:none --sparse "file://$PWD/source" repository`,
  );
  expect((await engineOn(made)(change("cat far/x > a.txt"))).result.diff).toContain("+far");
});

test("a name that is not UTF-8 is in the change, byte for byte", async () => {
  const made = repository();
  const { result } = await engineOn(made)(change("echo x > $'caf\\xe9'; echo y > 'é 潮'"));
  expect(made.sh(`git diff --name-only ${result.base} ${result.commit}`)).toBe(
    '"caf\\351"\n"\\303\\251 \\346\\275\\256"',
  );
});

test("a repository that git refuses to read is not taken for a plain folder", async () => {
  const run = engineOn(repository());
  vi.stubEnv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
  await expect(run("return 1;")).rejects.toThrow("safe.directory");
});
