// `node bench/public-diffs.mjs REPOSITORY...` makes pull requests of each one's real commits, in a Gitea of its own. It checks
// that each changed line reaches a reviewer, and that each comment lands on its line.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startGitea } from "../test/rigs/servers.mjs";
import { META, place, row } from "./rig.mjs";

const [USUAL, RENAMING, COMMENTS] = [80, 20, 6];
const KEEPS_PROMPT = `#!/bin/sh
mkdir -p "$HOME/prompts"; cat > "$HOME/prompts/$$"
printf '%s\\n' '{"type":"item.completed","item":{"type":"agent_message","text":"{\\"findings\\": []}"}}' '{"type":"turn.completed","usage":{}}'`;
const totals = { commits: 0, lines: 0, leftOut: 0, comments: 0, removed: 0, renamed: 0, unshown: 0 };

/** The changed lines of a patch. */
function linesOf(patch) {
  return patch.split(/^diff --git .*\n/m).flatMap((file) => {
    const pathAfter = (sign) => new RegExp(`^${sign} [ab]/(.*?)\\t?$`, "m").exec(file.split("\n@@")[0])?.[1];
    const [oldPath, newPath] = ["---", "\\+\\+\\+"].map(pathAfter);
    const about = { path: newPath ?? oldPath, oldPath, isRenamed: Boolean(oldPath && newPath && oldPath !== newPath) };
    const sideOf = (body, sign, first, side) =>
      body
        .split("\n")
        .filter((text) => [sign, " "].includes(text[0]))
        .flatMap((text, at) => (text[0] === sign ? { ...about, line: Number(first) + at, side, text } : []));
    const hunks = [...file.matchAll(/^@@ -(\d+)\S* \+(\d+).*\n((?:[-+ \\][^\n]*\n)*)/gm)];
    return hunks.flatMap(([, old, now, body]) => [...sideOf(body, "-", old, "old"), ...sideOf(body, "+", now, "new")]);
  });
}

async function checkSplit(p, lines, base) {
  const dir = join(p.base, "prompts");
  rmSync(dir, { recursive: true, force: true });
  const { leftOut } = (await p.json("workflow", "run", "pull-request-review", "--arg", `base=${base}`, "--no-cache"))
    .result;
  const shown = new Set(
    readdirSync(dir).flatMap((name) => {
      const prompt = readFileSync(join(dir, name), "utf8");
      const path = /Your part: the change to (".*?")/.exec(prompt)?.[1];
      return path ? prompt.split("\n").map((text) => `${JSON.parse(path)} ${text}`) : [];
    }),
  );
  for (const { path, line, text } of lines) {
    if (leftOut.some((one) => one.path === path)) totals.leftOut++;
    else
      assert(
        shown.has(`${path} ${text[0]} ${line} ${text.slice(1, 20_001)}`),
        `${base}: ${path}:${line} reached no reviewer`,
      );
  }
  totals.lines += lines.length;
}

async function checkPlaces(p, repo, lines, number) {
  const spread = (some) => some.filter((_, at) => at % Math.ceil((2 * some.length) / COMMENTS) === 0);
  const renamed = lines.filter(({ isRenamed }) => isRenamed);
  const picked = ["old", "new"].flatMap((side) =>
    spread((renamed.length > 0 ? renamed : lines).filter((one) => one.side === side)),
  );
  const comments = picked.map(({ path, line, side }, at) => ({ path, line, side, body: `remark-${at}-` }));
  await p.cli("workflow", "run", "../review.js", "--allow-publish", "--args", JSON.stringify({ number, comments }));
  const [{ id }] = await repo.api("GET", `/pulls/${number}/reviews`);
  const landed = await repo.api("GET", `/pulls/${number}/reviews/${id}/comments`);
  for (const [at, { path, oldPath, line, side, isRenamed }] of picked.entries()) {
    const query = new URLSearchParams([
      ["file-only", "true"],
      ["style", "unified"],
      ...[path, oldPath ?? path].map((one) => ["files", one]),
    ]);
    const page = await (await fetch(`${repo.url.replace(/\.git$/, "")}/pulls/${number}/files?${query}`)).text();
    // The page has each comment below the row of its line.
    const above = page.slice(0, Math.max(page.indexOf(`remark-${at}-`), 0));
    const shownAt = [...above.matchAll(new RegExp(`lines-num-${side}" data-line-num="(\\d*)"`, "g"))].at(-1)?.[1];
    const stored = landed.find(({ body }) => body.startsWith(`remark-${at}-`));
    assert.deepEqual([stored?.path, side === "old" ? stored?.original_position : stored?.position], [path, line]);
    // Gitea shows no lines of an image or of a very long diff.
    if (!above) totals.unshown++;
    else assert.equal(Number(shownAt), line, `the comment on ${path} in pull request ${number} is misplaced`);
    totals.comments++;
    totals.removed += Number(side === "old");
    totals.renamed += Number(isRenamed);
  }
}

async function check(gitea, source) {
  const files = {
    "../codex": KEEPS_PROMPT,
    "../review.js": `${META}return review(args.number, { comments: args.comments });`,
  };
  const p = place(files, { GITEA_TOKEN: gitea.token });
  p.env.CODEX_BIN = join(p.base, "codex");
  chmodSync(p.env.CODEX_BIN, 0o755);
  execFileSync("git", ["clone", "-q", resolve(source), p.dir]);
  const git = (...args) =>
    execFileSync("git", ["-C", p.dir, "-c", "core.quotePath=false", ...args], {
      encoding: "utf8",
      maxBuffer: 2 ** 30,
      stdio: "pipe",
    });
  const log = (...args) =>
    git("log", "--format=%H", "--min-parents=1", "--max-parents=1", ...args)
      .trim()
      .split("\n");
  const [commits, repo] = [new Map(), await gitea.repository()];
  for (const [count, all] of [
    [RENAMING, log("-M", "--diff-filter=R")],
    [RENAMING + USUAL, log()],
  ])
    for (const commit of all) {
      if (commits.size === count) break;
      const lines = linesOf(git("diff", "-M", `${commit}^`, commit));
      if (lines.length > 0) commits.set(commit, lines);
    }
  git("remote", "set-url", "origin", repo.url);
  git(
    "push",
    "-q",
    repo.login,
    "HEAD:refs/heads/main",
    ...[...commits.keys()].flatMap((one) => [`${one}:refs/heads/h${one}`, `${one}^:refs/heads/b${one}`]),
  );
  await repo.api("PATCH", "", { private: false });
  while ((await repo.api("GET", "")).empty) await sleep(200);
  for (const [commit, lines] of commits) {
    git("checkout", "-qfb", commit.slice(0, 20).replace(/^/, "t"), commit);
    await checkSplit(p, lines, `${commit}^`);
    const { number } = await repo.api("POST", "/pulls", { head: `h${commit}`, base: `b${commit}`, title: commit });
    await checkPlaces(p, repo, lines, number);
    totals.commits++;
  }
  p.remove();
}

const gitea = await startGitea();
try {
  for (const source of process.argv.slice(2)) await check(gitea, source);
} finally {
  await gitea.remove();
}
row("commits", totals.commits, "");
row("changed lines, all shown or named as left out", totals.lines, "", { detail: `${totals.leftOut} were left out` });
row("comments on their lines", totals.comments, "", {
  detail: `${totals.removed} on removed lines, ${totals.renamed} in renamed files, ${totals.unshown} not on the page`,
});
