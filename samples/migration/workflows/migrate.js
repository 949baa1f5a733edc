export const meta = { name: "migration", description: "Migrate file by file, and publish what passes together" };

const { task, files: pattern, test } = args;
// Each task has a branch of its own, and the same task finds its branch again.
const hash = [...JSON.stringify([task, pattern])].reduce((sum, one) => (sum * 1_000_003n + BigInt(one.codePointAt(0))) % 281_474_976_710_597n, 0n);
const branch = args.branch ?? `agent/migration-${hash.toString(16)}`;

// A repository that had this task in a trial is not paid for again.
const done = await state.get(branch);
if (done) return done;

phase("Migrate");
const before = await (await worktree({ scratch: true })).shell(test, { label: "baseline" });
if (!before.success) throw new Error(`${test} fails before any change, so no agent was asked:\n${before.output.slice(-2000)}`);
const listed = await shell(["git", "ls-files", "-z", "--", pattern], { rejectOnFailure: true });
const files = listed.stdout.split("\0").filter(Boolean);
const failed = new Set(files);
const changes = await pipeline(files, async (file) => {
  const tree = await worktree();
  await tree.agent(`${task}\nChange only ${file}.`, { label: file });
  failed.delete(file);
  return tree.change();
});

phase("Merge");
const { change, merged, rejected } = await merge(changes, { check: test, resolve: true });
const left = [
  ...rejected.map((one) => `- ${files[changes.indexOf(one.change)]}: ${one.reason.split("\n")[0]}`),
  ...[...failed].map((file) => `- ${file}: its agent failed`),
];
if (files.length === 0) throw new Error(`no file matches ${pattern}`);
if (!change && left.length > 0) throw new Error(`nothing could be merged:\n${left.join("\n")}`);
if (!change) return finish({ merged: 0, left });

phase("Publish");
const body = [`${merged.length} of ${files.length} files are migrated.`, ...(left.length > 0 ? ["Not in this change:", left.join("\n")] : [])];
const { url } = await publish(change, { branch, title: task, body: body.join("\n\n") });
return finish({ url, merged: merged.length, left });

async function finish(result) {
  await state.set(branch, result);
  return result;
}
