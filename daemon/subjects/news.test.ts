import fc from "fast-check";
import { expect, test } from "vitest";
import { handledIn } from "../store/subjects.js";
import { decide } from "./news.js";

const ISSUES = { kind: "issues", label: "agent", maxRepairs: 3, since: 0 };
const OTHERS = { kind: "others", maxRepairs: 3, since: 100 };
const issue = (more = {}) => ({
  ...{ title: "T", body: "B", isOpen: true, labels: ["Agent"], isByMember: false, editedBy: "members" },
  labelled: { id: 1, at: 10, isByMember: true },
  ...more,
});
const pull = (more = {}) => ({ isOpen: true, commit: "c1", labels: [], updatedAt: 200, ...more });
const remark = (id, more = {}) => ({ id, at: 150, body: "words", isOurs: false, ...more });
const red = (name = "ci", failsOnBase = false) => ({ name, state: "failed", failsOnBase });

/** Decides for each view in turn, and returns what comes of each. A step may also be `[view, the rest of its situation]`. */
function outcomes(rules, ...steps) {
  let handled = handledIn();
  return steps.map((step) => {
    const [view, rest] = [step].flat();
    const situation = {
      view: { thread: [], checks: [], ...view },
      job: "done",
      isOwnHead: false,
      hasRoom: true,
      ...rest,
    };
    const decision = decide(rules, handled, situation);
    handled = handledIn(JSON.stringify(decision.handled));
    return decision.news?.map(({ kind }) => kind).join() ?? decision.why ?? decision.action;
  });
}
const labelled = { issue: issue() };
const relabelled = { labelled: { id: 2, at: 300, isByMember: true } };
const withPull = (more, ofPull) => ({ ...labelled, pull: pull(ofPull), ...more });
const failing = (commit, more) => withPull({ checks: [red()], ...more }, { commit });

test.each([
  ["another label is no news", [labelled, { issue: issue({ labels: ["agent", "bug"] }) }], ["label", "wait"]],
  ["an outsider's label starts nothing", [{ issue: issue({ labelled: { id: 1 } }) }], ["outsider-label"]],
  ["what was said before the label is not news", [{ ...labelled, thread: [remark("a", { at: 5 })] }], ["label"]],
  ["our comment is no news", [labelled, { ...labelled, thread: [remark("a", { isOurs: true })] }], ["label", "wait"]],
  [
    "each of a member's edits is news, also one back",
    [labelled, { issue: issue({ body: "C" }) }, labelled],
    ["label", "edit", "edit"],
  ],
  [
    "an edit by nobody known is not taken",
    [labelled, { issue: issue({ body: "C", editedBy: "unknown" }) }],
    ["label", "wait"],
  ],
  [
    "an outsider's edit needs a new label",
    [labelled, { issue: issue({ body: "C", editedBy: "outsider" }) }, { issue: issue({ body: "C", ...relabelled }) }],
    ["label", "outsider-edit", "label"],
  ],
  [
    "news waits for a job that works, and replaces one that only waits",
    [
      labelled,
      ...["working", "awaits-answer", "replaced"].map((job) => [{ ...labelled, thread: [remark("a")] }, { job }]),
    ],
    ["label", "wait", "replace", "label,comment"],
  ],
  [
    "a failed job's news comes again only with more",
    [labelled, [labelled, { job: "failed" }], [{ ...labelled, thread: [remark("a")] }, { job: "failed" }]],
    ["label", "wait", "label,comment"],
  ],
  [
    "a job that a person's push made fail is done again",
    [
      withPull(),
      withPull({ thread: [remark("a")] }),
      [withPull({ thread: [remark("a")] }, { commit: "c2" }), { job: "failed" }],
    ],
    ["label", "comment", "comment"],
  ],
  ["an interrupted job goes on", [labelled, [labelled, { job: "interrupted" }]], ["label", "resume"]],
  [
    "a fourth repair waits for a member's comment",
    [
      labelled,
      ...["1", "2", "3", "4"].map((commit) => failing(commit)),
      failing("4", { thread: [remark("a")] }),
      failing("5"),
    ],
    ["label", "check", "check", "check", "max-repairs", "comment,check", "check"],
  ],
  [
    "a check that fails on the base too is news again once the base is mended",
    [labelled, withPull({ checks: [red("ci", true)] }), failing("c1"), failing("c1")],
    ["label", "check", "check", "wait"],
  ],
  ["an issue waits for room", [[labelled, { hasRoom: false }], labelled], ["max-open", "label"]],
  [
    "a closed pull request ends its issue until that is labelled again",
    [labelled, withPull({}, { isOpen: false }), { issue: issue(relabelled), pull: pull({ isOpen: false }) }],
    ["label", "closed", "label"],
  ],
  ["removing the label ends it", [labelled, { issue: issue({ labels: [] }) }], ["label", "unlabelled"]],
])("%s", (_name, steps, expected) => {
  expect(outcomes(ISSUES, ...steps)).toEqual(expected);
});

test("with a mention, only a comment that has it is news", () => {
  const said = (body) => ({ ...labelled, thread: [remark("a", { body })] });
  expect(outcomes({ ...ISSUES, mention: "@bot" }, labelled, said("thanks"), said("@Bot, please"))).toEqual([
    "label",
    "wait",
    "comment",
  ]);
});

test.each([
  [
    "one from before up counts once it is pushed to",
    [{ pull: pull({ updatedAt: 50 }) }, { pull: pull() }, { pull: pull({ commit: "c2" }) }],
    ["wait", "wait", "push"],
  ],
  ["a draft waits until it is ready", [{ pull: pull({ isDraft: true }) }, { pull: pull() }], ["draft", "push"]],
  ["an agent's own push is no news to it", [[{ pull: pull() }, { isOwnHead: true }]], ["wait"]],
  [
    "only a reply to us is news",
    [[], [remark("a")], [remark("b", { isOurs: true, thread: "t" }), remark("c", { thread: "t" })]].map((thread) => ({
      pull: pull(),
      thread,
    })),
    ["push", "wait", "comment"],
  ],
])("others' pull requests: %s", (_name, steps, expected) => {
  expect(outcomes(OTHERS, ...steps)).toEqual(expected);
});

const EVENTS = [
  "comment",
  "edit",
  "red",
  "conflict",
  "push",
  "look",
  "look",
  "shuffled",
  "ask",
  "succeed",
  "fail",
  "interrupt",
];

/** A forge and a daemon. All that the daemon keeps between two looks goes through JSON, as after a restart. */
function simulation(isStubborn) {
  const forge = { edits: 0, head: 0, own: -1, thread: [], checks: [], conflicts: false };
  const [jobs, daemon] = [[], { stored: "{}", job: "none" }];
  const isOpen = () => ["working", "awaits-answer"].includes(daemon.job);
  const push = () => Object.assign(forge, { head: forge.head + 1, checks: isStubborn ? [red()] : [] });
  const look = (order = (thread) => thread) => {
    const view = {
      issue: issue({ body: `text ${forge.edits}` }),
      pull: forge.head > 0 ? pull({ commit: `c${forge.head}` }) : undefined,
      ...{ thread: order(forge.thread), checks: forge.checks, comparison: { conflicts: forge.conflicts } },
    };
    const situation = { view, job: daemon.job, isOwnHead: forge.own === forge.head, hasRoom: true };
    const { action, news, handled } = decide(ISSUES, handledIn(daemon.stored), situation);
    daemon.stored = JSON.stringify(handled);
    if (action === "start") {
      expect(isOpen()).toBe(false);
      jobs.push({ keys: news.map(({ key }) => key), body: handled.text.body });
    }
    daemon.job = { start: "working", resume: "working", replace: "replaced" }[action] ?? daemon.job;
    return action;
  };
  const whileOpen = (next) => () => void (isOpen() && next());
  const events = {
    comment: () => forge.thread.push(remark(`comment-${forge.thread.length}`)),
    edit: () => forge.edits++,
    red: () => forge.checks.push(red(`check ${forge.checks.length}`)),
    conflict: () => Object.assign(forge, { conflicts: true }),
    push: () => forge.head > 0 && push(),
    look: () => look(),
    shuffled: () => look((thread) => thread.toReversed()),
    ask: whileOpen(() => Object.assign(daemon, { job: "awaits-answer" })),
    fail: whileOpen(() => Object.assign(daemon, { job: "failed" })),
    interrupt: whileOpen(() => Object.assign(daemon, { job: "interrupted" })),
    succeed: whileOpen(() => {
      push();
      Object.assign(forge, { own: forge.head, conflicts: isStubborn && forge.conflicts });
      forge.thread.push(remark(`comment-${forge.thread.length}`, { isOurs: true }));
      [daemon.job, jobs.at(-1).hasSucceeded] = ["done", true];
    }),
  };
  return { forge, jobs, daemon, events, look, isOpen };
}

test("each piece of news is handled once, and a subject that nobody touches comes to rest", () => {
  const history = fc.array(fc.constantFrom(...EVENTS), { maxLength: 60, size: "max" });
  fc.assert(
    fc.property(history, fc.boolean(), fc.constantFrom("succeed", "fail"), (happened, isStubborn, ending) => {
      const { forge, jobs, daemon, events, look, isOpen } = simulation(isStubborn);
      for (const name of happened) events[name]();
      const before = jobs.length;
      for (let turns = 0; look() !== "wait" || isOpen(); turns++) {
        expect(turns).toBeLessThan(20);
        events[ending]();
      }
      expect(jobs.length - before).toBeLessThanOrEqual(1 + ISSUES.maxRepairs);
      expect([look(), look()]).toEqual(["wait", "wait"]);

      const handled = jobs.filter((job) => job.hasSucceeded).flatMap(({ keys }) => keys);
      expect(handled).toEqual([...new Set(handled)]);
      const owed = daemon.job === "failed" ? jobs.at(-1).keys : [];
      const comments = [...handled, ...owed].filter((key) => key.startsWith("comment"));
      expect(comments.sort()).toEqual(forge.thread.flatMap(({ id, isOurs }) => (isOurs ? [] : id)).sort());
      expect([...handled, ...owed]).toContain("label 1");
      expect(jobs.at(-1).body).toBe(`text ${forge.edits}`);
    }),
    { seed: 25, numRuns: 2000 },
  );
});
