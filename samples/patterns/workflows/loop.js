export const meta = { name: "loop", description: "Draft and criticise until it is good, three times at most" };

const VERDICT = {
  type: "object",
  properties: { good: { type: "boolean" }, advice: { type: "string" } },
  required: ["good", "advice"],
};

// A settled loop gives its status and last state, also when its rounds run out.
return loop({
  label: "polish",
  initialState: { draft: "", advice: "Start afresh." },
  options: { maxRounds: 3, failureMode: "settled" },
  async run(last) {
    const draft = await agent(`Write this project's one-line description.\nSo far: ${last.draft}\nAdvice: ${last.advice}`);
    const { good, advice } = await agent(`Is this description true and clear?\n${draft}`, { schema: VERDICT });
    return { done: good, nextState: { draft, advice } };
  },
});
