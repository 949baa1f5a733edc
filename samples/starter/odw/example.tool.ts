export default defineTool({
  id: "count-words",
  description: "Counts the words of a text",
  inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
  cacheable: true,
  run: ({ text }: { text: string }) => ({ words: text.split(/\s+/).filter(Boolean).length }),
});
