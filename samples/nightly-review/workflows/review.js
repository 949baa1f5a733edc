export const meta = { name: "nightly-review", description: "Review each recent commit, and write review.md" };

const FINDINGS = {
  type: "object",
  properties: { findings: { type: "array", items: { type: "string" } } },
  required: ["findings"],
};

phase("List");
const log = await shell('git log --no-merges --since="$SINCE" --format="%h %s"', { env: { SINCE: args.since } });
if (log.exitCode !== 0) throw new Error(log.stderr);
const commits = log.stdout.split("\n").filter(Boolean);

phase("Review");
const reviews = await parallel(
  commits.map((commit) => () => {
    const [hash] = commit.split(" ");
    return agent(`Review the commit ${hash}. "git show ${hash}" prints it.`, { label: hash, schema: FINDINGS });
  }),
);

phase("Report");
const sections = commits.map((commit, index) => {
  const lines = reviews[index]?.findings.map((finding) => `- ${finding}`) ?? ["The review failed."];
  return `## ${commit}\n\n${lines.join("\n") || "No findings."}\n`;
});
await shell('printf %s "$REPORT" > review.md', { env: { REPORT: sections.join("\n") || "No new commits.\n" } });
return { commits: commits.length, findings: reviews.flatMap((review) => review?.findings ?? []).length };
