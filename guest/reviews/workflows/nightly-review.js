export const meta = {
  name: "nightly-review",
  description: "Review a repository file by file, and pay only where what a reviewer read has changed (args: paths, by, cache, reuse)",
  phases: [{ title: "find" }, { title: "verify" }, { title: "synthesize" }],
};

const { paths, by = "file", cache = "30d", reuse = "by-reads", ...steering } = args ?? {};
if (reuse !== "by-reads" && reuse !== "by-file") throw new Error('args.reuse must be "by-reads" or "by-file"');
if (by !== "file" && by !== "folder") throw new Error('args.by must be "file" or "folder"');

const files = await tool({ definition: "agent-compose-source-files", args: paths ? { paths: [paths].flat() } : {}, label: "list files" });
if (files.length === 0) throw new Error("there is nothing to review: no source file matches");
const parts = Map.groupBy(files, (file) => (by === "file" ? file : file.replace(/[^/]*$/, "") || "./"));
log(`${files.length} files in ${parts.size} parts`);

const task = (some) =>
  `${some.length === 1 ? "the file" : "the files"} ${JSON.stringify(some)}. Look for wrong results, crashes, lost data and security defects. Read other files as you need them, but report only defects that are in these.`;

return workflow("agent-compose-review", {
  goal: "You are one of many reviewers who look for real bugs in a codebase, each in a part of it.",
  steering,
  memory: "nightly-review",
  cache,
  byFile: reuse === "by-file",
  finders: Object.fromEntries([...parts].map(([name, some]) => [name, { task: task(some), files: some }])),
  probes: {},
  reporter: "bug-report",
});
