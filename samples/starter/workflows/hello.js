/// <reference path="../.agent-compose/workflow.d.ts" />
export const meta = {
  name: "hello",
  description: "List the risks of an idea, weigh each one, and give advice",
  phases: [{ title: "List" }, { title: "Weigh" }, { title: "Advise" }],
};

const topic = args?.topic ?? "a todo list that works offline";

phase("List");
const { risks } = await agent(`Name up to three risks of building ${topic}.`, {
  schema: {
    type: "object",
    properties: { risks: { type: "array", items: { type: "string" }, minItems: 1, maxItems: 3 } },
    required: ["risks"],
  },
});

phase("Weigh");
const weighed = await parallel(risks.map((risk) => () => agent(`How much does this risk matter for ${topic}? ${risk}`)));

phase("Advise");
// A branch that failed gave null.
const advice = await agent(`Say what to do first, given these notes:\n\n${weighed.filter(Boolean).join("\n\n")}`);

return { topic, risks, advice };
