export const meta = {
  name: "bug-sweep",
  description: "Hunt for bugs in this repository, and check each one before it is reported",
  phases: [{ title: "find" }, { title: "verify" }, { title: "probe" }, { title: "synthesize" }],
};

return workflow("agent-compose-review", {
  goal: "You are one of several reviewers who look for real bugs in a codebase.",
  steering: args,
  finders: {
    "runtime-correctness":
      "logic that gives a wrong result or crashes: boundaries, empty and missing values, swallowed errors, races, and resources that are not released.",
    "data-contracts":
      "places where a writer and a reader disagree about data: parsing, serialisation, schemas, units, encodings, time zones and defaults.",
    "public-interfaces":
      "exported functions, commands, routes and settings that do not do what their names, types or documentation promise, above all on bad input.",
    "user-facing-flows":
      "the main things that a user does, followed from start to end: the first run, a failure halfway, a retry, and the messages that they get.",
  },
  probes: { "repro-and-tests": "give the shortest way to reproduce it, and the test that would keep it fixed." },
  reporter: "bug-report",
});
