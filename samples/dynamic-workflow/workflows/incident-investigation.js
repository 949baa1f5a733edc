export const meta = {
  name: "incident-investigation",
  description: "Investigate an incident with as many agents as it turns out to need",
  phases: [
    { title: "Plan", detail: "derive one to four hypotheses" },
    { title: "Investigate", detail: "one agent for each hypothesis" },
    { title: "Judge", detail: "decide what still needs checking" },
    { title: "Verify", detail: "up to three follow-up checks" },
    { title: "Report" },
  ],
};

const { incident, secondWave = "auto" } = args ?? {};
if (typeof incident !== "string" || !incident.trim()) throw new Error('describe the incident in "incident"');
if (!["auto", "force", "skip"].includes(secondWave)) throw new Error('"secondWave" must be auto, force or skip');

const text = { type: "string" };
const record = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const listOf = (items, minItems, maxItems) => ({ type: "array", items, minItems, maxItems });
const finding = record({ verdict: { type: "string", enum: ["supported", "refuted", "unclear"] }, evidence: text });

const ask = (task, known, options) =>
  agent(`${task}\n\nIncident:\n${incident}${known ? `\n\nKnown so far:\n${JSON.stringify(known)}` : ""}`, options);
// A branch that failed is null. Later agents are told so, since a gap is not a refutation.
const withOutcomes = (subjects, outcomes) =>
  subjects.map((subject, index) => ({ ...subject, outcome: outcomes[index] ?? "not checked: the agent failed" }));

phase("Plan");
const { hypotheses } = await ask("List the distinct causes that could explain this incident, likeliest first.", null, {
  key: "plan",
  label: "planner",
  schema: record({ hypotheses: listOf(record({ cause: text, howToCheck: text }), 1, 4) }),
});

phase("Investigate");
const findings = await pipeline(hypotheses, (hypothesis, _item, index) =>
  ask("Test this one hypothesis. Look for evidence against it as hard as for evidence in favour.", hypothesis, {
    key: "investigate",
    label: `investigator ${index + 1}`,
    schema: finding,
  }),
);
const investigated = withOutcomes(hypotheses, findings);

phase("Judge");
const judgement = await ask("Weigh these findings. Ask a follow-up question only where they conflict or leave a gap.", investigated, {
  key: "judge",
  label: "judge",
  schema: record({ assessment: text, followUps: listOf(record({ question: text }), 0, 3) }),
});

// The script has the last word on the second wave, whatever the judge says.
let followUps = secondWave === "skip" ? [] : judgement.followUps;
if (secondWave === "force" && followUps.length === 0) {
  followUps = [{ question: `Does this assessment hold up to an independent check? ${judgement.assessment}` }];
}
if (followUps.length > 0) phase("Verify");
const answers = await parallel(
  followUps.map((followUp, index) => () =>
    ask("Answer this follow-up question from your own evidence.", { ...followUp, investigated }, {
      key: "verify",
      label: `verifier ${index + 1}`,
      schema: finding,
    }),
  ),
);

phase("Report");
const report = await ask(
  "Write the incident report in Markdown: likeliest cause, evidence, what was not checked, next steps.",
  { investigated, assessment: judgement.assessment, verified: withOutcomes(followUps, answers) },
  { key: "report", label: "reporter" },
);

const statuses = (role, outcomes) =>
  outcomes.map((outcome, index) => ({ label: `${role} ${index + 1}`, status: outcome ? "answered" : "failed" }));
return {
  hypothesisCount: hypotheses.length,
  followUpCount: followUps.length,
  checks: [...statuses("investigator", findings), ...statuses("verifier", answers)],
  report,
};
