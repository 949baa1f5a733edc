export const meta = { name: "example-workflow", description: "Ask for a slogan, and count its words", phases: ["write", "count"] };

phase("write");
const slogan = await agent({ id: "slogan", prompt: `Write a slogan for ${args.product ?? "a bicycle shop"}.` });
if (!slogan.ok) throw new Error(slogan.error.message);

phase("count");
const { words } = await tool({ definition: "count-words", args: { text: slogan.text } });

export default { slogan: slogan.text, words };
