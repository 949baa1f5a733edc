export const meta = { name: "pipeline", description: "Each item goes through the stages at its own pace" };

return pipeline(
  args?.files ?? ["README.md", "package.json"],
  (file) => agent(`List the claims that ${file} makes about this project.`, { phase: "List" }),
  (claims, file) => agent(`Check each of these claims of ${file} against the code:\n${claims}`, { phase: "Check" }),
);
