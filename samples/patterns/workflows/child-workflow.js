export const meta = { name: "child-workflow", description: "Another workflow, used as a step" };

const paths = args?.paths ?? ["the source folder", "the test folder"];

return parallel(paths.map((path) => () => workflow("./single-agent.js", { path })));
