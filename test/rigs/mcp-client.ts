import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished } from "vitest";
import { CLI, eventually } from "./world.js";

/** The official client, connected to a server that it starts in a world. With a `person`, it can ask them. */
export async function connect(w, { args = [CLI, "mcp"], cwd = w.dir, env = {}, person = undefined } = {}) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: person ? { elicitation: {} } : {} });
  if (person) client.setRequestHandler(ElicitRequestSchema, ({ params }) => person(params));
  const server = { command: process.execPath, args, cwd, env: { ...w.env, ...env }, stderr: "ignore" };
  await client.connect(new StdioClientTransport(server));
  onTestFinished(() => client.close());
  /** Resolves to the reply's JSON, and rejects with an error's text. */
  const call = async (name, input = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: input });
    if (isError) throw new Error(content[0].text);
    return JSON.parse(content[0].text);
  };
  return {
    client,
    call,
    /** Does what a reply asks of the person. */
    asPerson: ({ command }, ...more) => w.ok([...command.split(" ").slice(1), ...more]),
    run: (input) => call("workflow_run", { workflowPath: "flow.js", openTui: false, ...input }),
    until: (runId, expected) =>
      eventually(async () => {
        const status = await call("workflow_status", { runId });
        expect(status).toMatchObject(expected);
        return status;
      }),
  };
}
