import { expect, test } from "vitest";
import { engineOn, repository } from "../../../test/rigs/engine.js";

/** Resolves to what the publisher is asked, for the change that `script` returns. */
async function requestFor(place, script) {
  const publish = async (_call, { input }) => ({ ...input, warnings: [] });
  const body = `const change = await (async () => { ${script} })(); return publish(change, { branch: "x", title: "T" });`;
  return (await engineOn(place, { publish })(body)).result;
}

test("a change on top of a change brings that one along, and only the agent's own commit has a message", async () => {
  const place = repository();
  const { bases, untitled, commit } = await requestFor(
    place,
    `const first = await worktree(); await first.agent("touch one; git add -A; git commit -qm own; touch two");
    const second = await worktree({ base: await first.change() }); await second.agent("touch three");
    return second.change();`,
  );
  expect(bases).toEqual([place.sh("git rev-parse main")]);
  expect(untitled).toEqual(place.sh(`git rev-list -2 ${commit}`).split("\n"));
});

test("a branch of the user's that an agent merges in is not the change's own", async () => {
  const place = repository();
  place.sh("git switch -qc private; touch notes; git add -A; git commit -qm notes; git switch -q main");
  const { bases } = await requestFor(
    place,
    `const tree = await worktree(); await tree.agent("git merge -q private; touch one"); return tree.change();`,
  );
  expect(bases).toEqual([place.sh("git rev-parse private")]);
});

test("a question that is cut names the files that it leaves out", async () => {
  const asked = [];
  const ask = async (_call, { text }) => asked.push(text) && "yes";
  await engineOn(repository(), { ask })(
    `const tree = await worktree(); await tree.agent("seq 20000 > c; echo > d"); return approve((await tree.change()).diff);`,
  );
  expect(asked[0].slice(-200)).toContain("in whole or in part: c, d.");
});

test("a diff that is cut names the files that it leaves out", async () => {
  const { result } = await engineOn(repository())(
    `const tree = await worktree(); await tree.agent("echo > b; seq 200000 > c; echo > d"); return (await tree.change()).diff.slice(-400);`,
  );
  expect(result).toContain("in whole or in part: c, d.");
});
