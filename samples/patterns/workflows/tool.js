export const meta = { name: "tool", description: "Plain code gathers the facts, and an agent judges them" };

// The tool is .agent-compose/tools/largest-files.js.
const files = await tool({ definition: "largest-files", args: { count: 3 } });

return { files, advice: await agent(`Which of these files should be split, and where?\n${JSON.stringify(files)}`) };
