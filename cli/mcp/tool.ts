import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as z from "zod";
import { didYouMean, roundingIn, UserError } from "../../guest/support/index.js";
import { runOptions } from "../../guest/workflow/index.js";
import { safeJson } from "../support/print.js";

/** The protocol's library has parsed it already, so a long id can only be refused. */
export const anyJson = z.unknown().superRefine((value, context) => {
  const problem = roundingIn(value);
  if (problem) context.addIssue(problem);
});

type Input<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>> & { cwd?: string };

export interface Tool<Shape extends z.ZodRawShape> {
  description: string;
  input: Shape;
  readOnly?: boolean;
  /** `signal` tells that the client no longer waits. */
  run(input: Input<Shape>, signal: AbortSignal): Promise<object>;
}

/** A tool's reply is one block of JSON. The SDK turns what it throws into an error with that message. */
export function addTool<Shape extends z.ZodRawShape>(server: McpServer, name: string, tool: Tool<Shape>): void {
  const { description, input, readOnly = false, run } = tool;
  const shape: z.ZodRawShape = { ...input, cwd: z.string().optional().describe("The project's absolute path") };
  const inputSchema = z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => `there is no argument "${key}".${didYouMean(key, Object.keys(shape))}`).join(" ")
        : undefined,
  });
  server.registerTool(
    name,
    { description, inputSchema, annotations: { readOnlyHint: readOnly } },
    async (given, { signal }) => ({
      content: [{ type: "text", text: safeJson(await run(given as Input<Shape>, signal), 1) }],
    }),
  );
}

/** A run is found by its id wherever it is, so only a new run uses these. */
export const store = {
  storageScope: runOptions.shape.storageScope,
  storeRoot: runOptions.shape.storeRoot,
};
export const ofRun = { runId: z.string(), ...store };
export const agentId = z.string().describe("A call's id (a3), key or label");
export const cursor = z.number().int().min(0).default(0).describe("From an earlier reply, to get the next page");

/** Codex starts a plugin's server in the plugin's own folder, which is nobody's project. */
export function projectDir(cwd: string | undefined): string {
  const dir = resolve(cwd ?? ".");
  if (dir === process.env.AGENT_COMPOSE_PLUGIN_ROOT) throw new UserError("pass cwd: the project's absolute path");
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory()) throw new UserError(`cwd: ${dir} is not a folder`);
  return dir;
}
