export const meta = { name: "fan-out-fan-in", description: "One agent splits the work, many do it, and one sums up" };

const { parts } = await agent("Name up to five parts of this project that can be explained separately.", {
  schema: {
    type: "object",
    properties: { parts: { type: "array", items: { type: "string" }, minItems: 1, maxItems: 5 } },
    required: ["parts"],
  },
});

const notes = await parallel(parts.map((part) => () => agent(`Explain how this part works: ${part}`, { label: part })));

const sections = parts.map((part, index) => `${part}:\n${notes[index] ?? "(its agent failed)"}`);
return agent(`Write a one-page tour of the project from these notes.\n\n${sections.join("\n\n")}`);
