import { join } from "node:path";
import { expect, test } from "vitest";
import { CodeStore, gitIn, repositoryAt } from "../../guest/code/index.js";
import { MB, Secrets } from "../../guest/support/index.js";
import { repository } from "../../test/rigs/engine.js";
import { publishChange } from "./publisher.js";

const SECRET = "hunter2-made-up";
const AS_ENGINE = "GIT_AUTHOR_EMAIL=agent-compose@localhost GIT_COMMITTER_EMAIL=agent-compose@localhost";

/** A repository with a bare remote, and the publisher in this process. */
function project() {
  const { base, dir, sh } = repository("seq 20 > a.txt");
  sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
  const facts = new Set();
  const questions = [];
  let day = 0;
  /** Makes a change on a commit, as the engine does, each on another day. */
  const change = (script, on = "main") => {
    const date = `GIT_AUTHOR_DATE='@${1e9 + ++day * 86_400} +0000'`;
    const [bottom, commit] = sh(
      `git switch -qd ${on}; git rev-parse HEAD; ${script}; git add -A; ${AS_ENGINE} ${date} git commit -qm label; git rev-parse HEAD; git switch -q main`,
    ).split("\n");
    return { commit, bases: [bottom], untitled: [commit] };
  };
  const publish = async (made, { approve = undefined, ...more } = {}) => {
    const git = gitIn(repositoryAt(dir));
    const files = await new CodeStore(join(base, "store")).exportFiles(git, [made.commit], made.bases);
    const target = {
      ...{ remote: { url: join(base, "remote.git") }, scratch: base, alternates: [join(dir, ".git/objects")] },
      ...{ secrets: new Secrets([SECRET]), signal: new AbortController().signal, maxShownBytes: MB },
      policy: { branches: ["*"], approval: approve ? "required" : "none", protect: [], maxFiles: 9, maxBytes: 9 * MB },
      records: { note: (_branch, some) => some.map((one) => facts.add(one)), has: (_branch, one) => facts.has(one) },
      approve: async (question) => approve(questions.push(question)),
      ...more,
    };
    return publishChange(target, { branch: "x", title: "The title", body: "", draft: true, ...made }, files);
  };
  return {
    ...{ sh, change, publish, questions },
    remote: (words) => sh(`git -C ../remote.git ${words}`),
    /** A person works on the published branch. */
    onBranch: (script) =>
      sh(`git fetch -q; git switch -qd origin/x; ${script}; git push -q origin HEAD:x; git switch -q main`),
    /** Resolves to the question about a change, which is declined. */
    async question(script) {
      const approve = () => Promise.reject(new Error("declined"));
      await expect(publish(change(script), { approve })).rejects.toThrow("declined");
      return questions.at(-1);
    },
  };
}

const commitOf = (name) => `echo ${name} > ${name}; git add -A; git commit -qm ${name}`;

test("an unpushed commit stays at home, and a warning names it", async () => {
  const p = project();
  const own = p.sh("sed -i 1s/.*/private/ a.txt; git commit -qam private; git rev-parse --short=12 HEAD");
  const { warnings } = await p.publish(p.change("sed -i 20s/.*/new/ a.txt"));
  expect(p.remote("show x:a.txt")).toMatch(/^1\n[\d\n]+\nnew$/);
  expect(p.remote("log --format=%s x")).toBe("The title\nchange");
  expect(warnings).toEqual([expect.stringContaining(own)]);
});

test("a change that needs an unpushed commit is refused", async () => {
  const p = project();
  p.sh(commitOf("private"));
  await expect(p.publish(p.change("echo more >> private"))).rejects.toThrow(/main lacks.*conflicts in private/);
  expect(p.remote("branch --list x")).toBe("");
});

test("a commit that leaves the source while a person reads is not pushed, and they are asked again", async () => {
  const p = project();
  p.sh(`${commitOf("leak")}; git push -q origin main`);
  const approve = (count) => count > 1 || p.sh("git push -qf origin main~:main") === "";
  await p.publish(p.change("touch new"), { approve });
  expect([p.remote("ls-tree --name-only x"), p.questions.length]).toEqual(["a.txt\nnew", 2]);
});

test("our branch does not bring back a commit that the source has dropped since we pushed", async () => {
  const p = project();
  p.sh(`${commitOf("leak")}; ${commitOf("more")}; git push -q origin main`);
  await p.publish(p.change("touch one"));
  p.sh("git push -qf origin main~2:main");
  await p.publish(p.change("touch two"));
  expect(p.remote("ls-tree --name-only x")).toBe("a.txt\ntwo");
});

test("the same files on the same base are neither pushed nor asked about again, whatever commits led to them", async () => {
  const p = project();
  const { commit } = await p.publish(p.change("touch one two"));
  p.onBranch(commitOf("theirs"));
  const again = p.change("touch one; git add -A; git commit -qm first; touch two");
  expect(await p.publish(again, { approve: () => false })).toMatchObject({ commit });
  expect(p.remote("log -1 --format=%s x")).toBe("theirs");
});

test("a change that we have gone on from replaces what came after it", async () => {
  const p = project();
  const first = p.change("touch one");
  const { commit } = await p.publish(first);
  await p.publish({ ...p.change("touch two", first.commit), bases: first.bases });
  expect(p.remote("rev-parse x~")).toBe(commit);
  await p.publish(p.change("touch one"));
  expect(p.remote("rev-parse x")).toBe(commit);
});

test.each([
  ["a clean merge of the base", "git merge -q --no-edit main", true],
  ["a merge with an edit in it", "git merge -q --no-commit main; touch edit; git add -A; git commit -qm merge", false],
  ["a merge of another branch", `git switch -qd main; ${commitOf("side")}; git merge -q --no-edit origin/x`, false],
  ["a person's commit under our name", `touch mine; git add -A; ${AS_ENGINE} git commit -qm mine`, false],
])("a change that was made afresh meets %s", async (_what, script, replaces) => {
  const p = project();
  await p.publish(p.change("touch zero; git add -A; git commit -qm own; touch one"));
  p.sh(`${commitOf("later")}; git push -q origin main`);
  p.onBranch(script);
  const before = p.remote("rev-parse x");
  const outcome = await p.publish(p.change("touch two")).catch((error) => error.message);
  if (replaces) expect(p.remote("ls-tree --name-only x")).toBe("a.txt\nlater\ntwo");
  else expect([outcome, p.remote("rev-parse x")]).toEqual([expect.stringContaining("someone else has"), before]);
});

test("a person's commit does not become ours when we build on it", async () => {
  const p = project();
  await p.publish(p.change("touch one"));
  p.onBranch(commitOf("theirs"));
  await p.publish(p.change("touch two", "origin/x"));
  await expect(p.publish(p.change("touch three"))).rejects.toThrow("someone else has committed on x");
});

test("an agent's own commit keeps its message, and ours gets the title and the user's name", async () => {
  const p = project();
  await p.publish(p.change(`${commitOf("own")}; touch rest`), {
    identity: { name: "Bot", email: "bot@example.invalid" },
  });
  expect(p.remote("log --format='%s %ae %ce' main..x").split("\n")).toEqual([
    "The title bot@example.invalid bot@example.invalid",
    "own user@example.invalid user@example.invalid",
  ]);
});

test.each([
  ["a resolved conflict", "git merge -q one >&2 || true"],
  ["a merge of three", "git merge -q --no-commit -s ours one two >&2"],
])("%s is pushed, unless it holds a secret that a later commit removes", async (_what, merge) => {
  const p = project();
  for (const name of ["one", "two", "own"])
    p.sh(`git switch -qc ${name} main; echo ${name} > a.txt; git commit -qam ${name}; git switch -q main`);
  const merged = (text) => ({
    ...p.change(`${merge}; echo ${text} > a.txt; git commit -qam merged; echo last > a.txt`, "own"),
    bases: [p.sh("git rev-parse main")],
  });
  await expect(p.publish(merged(SECRET))).rejects.toThrow("holds the value of a secret");
  await p.publish(merged("resolved"));
  expect(p.remote("show x~:a.txt")).toBe("resolved");
});

test("a secret is found after a carriage return, and where it lies across two pieces of a long line", async () => {
  const p = project();
  const lines = Array.from({ length: 7 }, (_none, at) => 65_536 - 165 + 10 * at);
  for (const length of [0, ...lines]) {
    const made = p.change(`head -c ${length} /dev/zero > blob; printf '\\r${SECRET}' >> blob`);
    await expect(p.publish(made)).rejects.toThrow("holds the value of a secret");
  }
});

test.each([
  ["after a carriage return", String.raw`printf '// note\rrun();\n' > b.js`, "+// note<U+D>run();"],
  ["after a line separator", String.raw`printf '// note\xe2\x80\xa8run();\n' > b.js`, "+// note<U+2028>run();"],
  ["in a file with a NUL", String.raw`printf '/*\0*/\nrun();\n' > b.js`, "+/*<U+0>*/\n+run();"],
  ["in a long script with a NUL", String.raw`(printf '\0'; seq 50000; echo 'run();') > b.js`, "+50000\n+run();"],
  ["in a file that was moved and got a NUL", String.raw`mv a.txt b.js; printf '\0run();' >> b.js`, "+<U+0>run();"],
  [
    "in an LFS file",
    `echo 'run();' > ../content; id=$(sha256sum < ../content | cut -c-64); mkdir -p ../store/lfs/objects/\${id:0:2}/\${id:2:2}
    mv ../content ../store/lfs/objects/\${id:0:2}/\${id:2:2}/$id; printf 'oid sha256:%s\\nsize 7\\n' $id > b.js`,
    "+run();",
  ],
])("a person is shown the code %s", async (_where, script, shown) => {
  expect((await project().question(script)).detail).toContain(shown);
});

test("a binary file that is too large to be shown is named in the question", async () => {
  const { text } = await project().question("head -c 200000 /dev/zero > model.bin");
  expect(text).toContain("too large to be shown: model.bin");
});

test("a diff that cannot be shown whole is refused", async () => {
  const p = project();
  await expect(p.publish(p.change("seq 200000 > b.txt"), { approve: () => true })).rejects.toThrow("cannot be shown");
});
