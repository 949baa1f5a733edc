export const meta = { name: "changes", description: "Makes each change apart, and merges those that pass the tests" };

const test = "python -m unittest discover tests";
const outputs = {};

const made = await pipeline(args.tasks, async (task) => {
  const tree = await worktree();
  await tree.agent(`${task}\nThe tests are run by: ${test}`);
  outputs[task] = (await tree.shell(test, { rejectOnFailure: true })).output;
  return tree.change();
});
const { change, rejected } = await merge(made, { check: test });
return { branch: change?.branch, rejected: rejected.map(({ reason }) => reason), outputs };
