export const meta = { name: "single-agent", description: "One agent, with a checked answer" };

return agent(`Say in one sentence what ${args?.path ?? "this project"} is for, and name its main language.`, {
  schema: {
    type: "object",
    properties: { purpose: { type: "string" }, language: { type: "string" } },
    required: ["purpose", "language"],
  },
});
