import fc from "fast-check";
import { expect, test } from "vitest";
import { awaitedIn, nextPhase } from "./phase.js";

const after = (events, job = { phase: "queued", waiting_since: null, due_at: null }) =>
  events.reduce((before, [event, now]) => nextPhase(before, event, now), job);

test.each([
  ["started", "working"],
  ["started sandboxes-full", "needs-sandbox"],
  ["started sandboxes-full got-sandbox", "working"],
  ["started run-waits", "needs-answer"],
  ["started run-waits run-works", "working"],
  ["started answered", "working"],
  ["started run-waits answered", "needs-turn"],
  ["started run-waits answered run-works", "needs-turn"],
  ["started run-waits answered set-aside", "aside-needs-turn"],
  ["started run-waits set-aside run-works", "aside-needs-answer"],
  ["started run-waits set-aside got-turn", "aside-needs-answer"],
  ["started run-waits set-aside answered got-turn", "working"],
  ["started run-waits step-ended", "working"],
  ["started run-waits queued", "queued"],
  ["started ended step-ended", "ended"],
])("after %s, a job is %s", (events, phase) => {
  expect(after(events.split(" ").map((event) => [event, 0])).phase).toBe(phase);
});

test("a job's timeout is put off by just the time that it waited", () => {
  const event = fc.constantFrom(
    ..."sandboxes-full got-sandbox run-waits run-works answered set-aside got-turn".split(" "),
  );
  const property = fc.property(fc.array(event), (events) => {
    let job = { phase: "working", waiting_since: null, due_at: 100 };
    let waited = 0;
    for (const [now, one] of [...events, "step-ended"].entries()) {
      if (awaitedIn(job.phase)) waited++;
      job = nextPhase(job, one, now);
    }
    expect(job).toEqual({ phase: "working", waiting_since: null, due_at: 100 + waited });
  });
  fc.assert(property, { seed: 3 });
});
