import { expect, test } from "vitest";
import { budget, budgetText } from "./budget.js";

test.each([
  [undefined, undefined, /^Budget: \$100\.00 a day \(the default.*\)$/],
  ["None", undefined, /^Budget: none$/],
  [{ per_day: "$50" }, { per_run: "0.5" }, /^Budget: \$50\.00 a day, \$0\.50 a run for a$/],
  [{ per_run: 5 }, undefined, /^Budget: \$100\.00 a day .*, \$5\.00 a run for a$/],
  [undefined, { per_day: 500 }, /^Budget: \$500\.00 a day for a$/],
  [{ per_run: 5, per_day: 50 }, "none", /^Budget: \$50\.00 a day$/],
])("a project's %j and its agent's %j", (project, agent, text) => {
  const parsed = (given) => given && budget.parse(budget.parse(given));
  expect(budgetText({ budget: parsed(project), agents: { a: { budget: parsed(agent) } } })).toMatch(text);
});

test.each([5, { per_day: -1 }, { per_day: "1,5" }, { perDay: 5 }])("%j is refused", (given) => {
  expect(budget.safeParse(given).success).toBe(false);
});
