import { expect, test } from "vitest";
import { reasonToSkip } from "./deliveries.js";
import { markFor } from "./marks.js";

const reasonFor = (body, url = "https://forge.test/Team/app.git") =>
  reasonToSkip(body, { spec: { agents: { a: { workspace: { url } } } } }, "a");
const ours = `Done.\n\n${markFor("p a", "name", "inline-1")}`;

test.each([{ comment: { body: ours } }, { review: { content: ours } }, { object_attributes: { note: ours } }])(
  "our own comment is skipped (%#)",
  (body) => {
    expect(reasonFor(body)).toContain("a comment that agent-compose wrote");
  },
);

test("a comment that quotes ours is not", () => {
  expect(reasonFor({ comment: { body: `> ${ours.replaceAll("\n", "\n> ")}` } })).toBeUndefined();
});

test.each([
  [{ repository: { html_url: "https://forge.test/team/api" } }, undefined, true],
  [{ project: { web_url: "https://forge.test/team/api" } }, "git@forge.test:team/app.git", true],
  [{ repository: { html_url: "https://forge.test/team/App" } }, undefined, false],
  [{ repository: { html_url: "https://other.test/team/api" } }, undefined, false],
])("only another repository on the workspace's forge is skipped (%#)", (body, url, isSkipped) => {
  expect(reasonFor(body, url) !== undefined).toBe(isSkipped);
});
