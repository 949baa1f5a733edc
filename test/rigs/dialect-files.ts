import { odw } from "./odw.js";

const cwfAgent = (id) => ({ id, title: id, prompt: `<${id}>`, durationMs: 0 });
const specAgent = (id) => ({ type: "agent", id, agent: "helper", prompt: `<${id}>` });

/** In each dialect, a workflow that asks "<one>" and then "<two>". */
export const TWO_CALLS = {
  "workflows/a.ts": odw(`const one = await agent({ definition: "asker", word: "<one>" + Date.now() });
    export default await workflow({ name: "second", args: { after: one.ok } });`),
  "workflows/b.workflow.js": `workflow(${JSON.stringify({
    name: "b",
    description: "d",
    phases: ["one", "two"].map((id) => ({ id, title: id, agents: [cwfAgent(id)] })),
  })})`,
  "workflows/c.json": JSON.stringify({
    name: "c",
    description: "d",
    root: { type: "sequence", id: "s", steps: [specAgent("one"), specAgent("two")] },
  }),
};

/** What the first of those draws on. */
export const ODW_COMPANIONS = {
  ".open-dynamic-workflow/config.yaml":
    "security: { passEnv: [STAND_IN_DIR] }\nproviders: { mock: { responses: { two: { text: configured } } } }",
  ".open-dynamic-workflow/agents/asker.js":
    'export default defineAgent({ id: "asker", run: ({ word }, runtime) => runtime.agent({ prompt: word }) });',
  "workflows/second.js": odw('export default (await agent({ id: "two", prompt: "<two>" })).text;', "second"),
};
