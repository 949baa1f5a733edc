export const meta = { name: "change", description: "Makes one change, and tests it" };

const tree = await worktree();
await tree.agent(args.task);
const { output } = await tree.shell("go test ./...", { rejectOnFailure: true });
return { output, branch: (await tree.change())?.branch };
