import { expect, test } from "vitest";
import { dayCapsOf } from "./budget.js";
import { pickRepositories, withEachRepository } from "./repositories.js";
import { composeSchema } from "./schema.js";

function specOf(repositories) {
  const workspace = { provider: "git", token: "t", setup: "npm ci", repositories };
  const scheduler = { workflow: { file: "fix", args: { test: "npm test", rounds: 2 } } };
  return withEachRepository(
    composeSchema.parse({ name: "p", agents: { a: { workspace, scheduler, budget: { per_day: 5 } } } }),
  );
}

const THREE = [
  "https://x.test/Team/App.git",
  "git@x.test:other/app",
  { url: "https://x.test/team/api/", image: "golang", setup: "go mod download", args: { test: "go test" } },
];

test("a repository's own keys are laid over the agent's", () => {
  expect(specOf(THREE).agents).toMatchObject({
    "a@team.app": { workspace: { url: THREE[0], token: "t", setup: "npm ci" } },
    "a@other.app": {},
    "a@team.api": {
      image: "golang",
      workspace: { setup: "go mod download" },
      scheduler: { workflow: { args: { test: "go test", rounds: 2 } } },
    },
  });
});

test.each(["api", "team/API", "team.api", "https://x.test/team/api.git"])("--repo %s picks one", (given) => {
  expect(pickRepositories(specOf(THREE), "a", [given])).toEqual(["a@team.api"]);
});

test.each([
  ["app", "could be a@team.app or a@other.app"],
  ["apo", 'has no repository "apo"'],
])("--repo %s is refused", (given, why) => {
  expect(() => pickRepositories(specOf(THREE), "a", [given])).toThrow(why);
});

test("one repository cannot be listed twice", () => {
  expect(() => specOf([THREE[0], "git@x.test:team/app"])).toThrow("as an earlier entry is");
});

test("the repositories share their agent's cap for a day", () => {
  expect(dayCapsOf(specOf(THREE))).toEqual([{ usd: 5, agent: "a", except: [] }]);
});
