export const meta = {
  name: "bug-sweep-deep",
  description: "A longer hunt for bugs, which also covers integrations and recovery",
  phases: [{ title: "find" }, { title: "verify" }, { title: "probe" }, { title: "synthesize" }],
};

return workflow("agent-compose-review", {
  goal: "You are one of several reviewers who look for real bugs in a codebase. Be thorough: read all that bears on your part, and do not stop at the first few findings.",
  steering: args,
  memory: "bug-sweep-deep",
  finders: {
    "runtime-correctness":
      "logic that gives a wrong result or crashes: boundaries, empty and missing values, swallowed errors, races, and resources that are not released.",
    "data-contracts":
      "places where a writer and a reader disagree about data: parsing, serialisation, schemas, units, encodings, time zones and defaults.",
    "public-interfaces":
      "exported functions, commands, routes and settings that do not do what their names, types or documentation promise, above all on bad input.",
    "user-facing-flows":
      "the main things that a user does, followed from start to end: the first run, a failure halfway, a retry, and the messages that they get.",
    "integration-boundaries":
      "calls to other programs, services and libraries: wrong assumptions about them, missing timeouts, partial answers, and retries that repeat an effect.",
    "persistence-recovery":
      "stored state: writes that a crash can tear, migrations, caches that go stale, two writers at once, and what a restart finds.",
  },
  probes: {
    "minimal-repros": "give the smallest input and the fewest steps that reproduce it.",
    "regression-tests": "describe a test that fails now and passes once it is fixed, and name the file that it belongs in.",
  },
  reporter: "bug-report",
});
