export const meta = { name: "parallel", description: "Independent questions, asked at once" };

// A branch that fails gives null, and the other goes on.
const [tests, docs] = await parallel([
  () => agent("Which important behaviour of this project has no test?", { key: "tests" }),
  () => agent("Where do this project's documents disagree with its code?", { key: "docs" }),
]);

return { tests, docs };
