export const meta = {
  name: "release-diff-review",
  description: "Look for release blockers between two commits (args: base, head)",
  phases: [{ title: "find" }, { title: "verify" }, { title: "probe" }, { title: "synthesize" }],
};

const { base, head, ...steering } = args ?? {};
const diff = await tool({ definition: "agent-compose-git-changes", args: { base, head }, label: "git diff" });
const range = `${diff.base} (${diff.baseCommit.slice(0, 12)}) to ${diff.head} (${diff.headCommit.slice(0, 12)})`;
log(`reviewing ${range}`);
if (!diff.files) {
  return { format: "agent-compose.review.v1", summary: `Nothing changed from ${range}.`, findings: [], refuted: [], failedCalls: [] };
}
if (!diff.checkedOut) console.warn(`${diff.head} is not checked out: agents that cannot run git see only its diff`);
if (diff.leftOut) console.warn(`the diff is cut short, so the finders have to read these files themselves: ${diff.leftOut.replaceAll("\n", ", ")}`);

return workflow("agent-compose-review", {
  goal: [
    `You are one of several reviewers who decide whether the changes from ${range} can be released. Only what they introduce or make worse counts.`,
    diff.checkedOut ? "" : `The working folder holds another commit: read files with git show ${diff.headCommit}:PATH.`,
  ].join(" ").trim(),
  steering,
  changes: [
    `The files that changed:\n${diff.files}`,
    `The diff:\n${diff.patch}`,
    diff.leftOut ? `It is cut short here. Read the files that it leaves out, in whole or in part, or run git diff ${diff.baseCommit} ${diff.headCommit} -- PATH:\n${diff.leftOut}` : "",
  ].join("\n\n"),
  finders: {
    "changed-logic": "each hunk in turn, with the code around it: does the new code do what it sets out to, also for empty, large and failing input?",
    "deleted-code": "what was removed, renamed or moved: who still depends on it, and which check or behaviour went with it?",
    compatibility: "people who upgrade: interfaces, settings, defaults, stored data and migrations that no longer work as they did.",
    "concurrency-state": "new ordering, sharing, caching and cancellation, and how these changes act on one another.",
    "security-impact": "new input from outside, new permissions and dependencies, and checks that became weaker.",
    "packaging-docs": "versions, manifests, build scripts, shipped files and documentation that no longer agree with the code.",
  },
  probes: {
    "live-smoke": "give the steps by which a person sees it in a build of this release.",
    "regression-tests": "describe a test that fails now and passes once it is fixed, and name the file that it belongs in.",
  },
  reporter: "release-report",
});
