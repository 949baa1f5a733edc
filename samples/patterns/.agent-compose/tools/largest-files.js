import { readdirSync, statSync } from "node:fs";

export default defineTool({
  id: "largest-files",
  description: "The largest files directly in a folder of the workspace",
  inputSchema: {
    type: "object",
    properties: { folder: { type: "string" }, count: { type: "integer", minimum: 1 } },
    required: ["count"],
  },
  run: ({ folder = ".", count }) =>
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => ({ name, bytes: statSync(`${folder}/${name}`).size }))
      .sort((a, b) => b.bytes - a.bytes)
      .slice(0, count),
});
