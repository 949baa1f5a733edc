import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { CallFailure, RunFault } from "../../journal/faults.js";
import { runProcess } from "../../process/runner.js";
import { bundlePath, isBuiltIn } from "../../support/bundle.js";
import type { Json, JsonObject } from "../../support/json.js";
import { withheldKeys } from "../../support/secrets.js";
import { didYouMean } from "../../support/suggest.js";
import { MB } from "../../support/text.js";
import type { CallContext, PreparedCall } from "../call.js";
import type { RunContext, ToolDefinition } from "../context.js";
import { decodeOptions, globs, milliseconds } from "./options.js";

/** What a tool's process reads on standard input. */
export interface ToolRequest {
  file: string;
  args: Json;
  context: JsonObject;
  replyFile: string;
}

export type ToolReply = { value: Json } | { error: string };

const OPTIONS = { timeoutMs: milliseconds, inputs: globs };

export async function prepareTool(input: JsonObject, run: RunContext): Promise<PreparedCall> {
  const { header, options, formats } = run;
  // A dialect that finds its tools by itself names the file.
  const tools = await (input.file ? formats.readTools([String(input.file)]) : run.tools());
  const id = String(input.definition);
  const tool = tools.get(id);
  if (!tool) {
    const hint = didYouMean(id, tools.keys()) || " Tools are files in .agent-compose/tools.";
    throw new RunFault("usage", `there is no tool "${id}".${hint}`);
  }
  const args = input.args ?? null;
  const given = decodeOptions("tool", OPTIONS, input.options, () => {});
  run.code.workspace.excluded.addWorkflowFiles([tool.file]);
  const timeoutMs = given.timeoutMs ?? tool.defaultTimeoutMs ?? options.callTimeoutMs;
  return {
    prompt: `${id} ${JSON.stringify(args)}`,
    content: { source: tool.hash, onlyIn: tool.cacheable === false ? header.runId : undefined },
    details: {},
    // A dialect can have a tool run in every resume unless it says otherwise.
    neverReused: input.onlyIfCacheable && !tool.cacheable ? "not cached: the tool is not cacheable" : undefined,
    inputs: given.inputs,
    // The built-in workflows use only their own tools, which read.
    writes: !isBuiltIn(header.file ?? "") && "runs a tool's code",
    run: async (context) => ({
      value: await runTool(tool, { args, callId: String(input.id), timeoutMs }, context, run),
    }),
  };
}

/** A tool is a whole Node module, so it gets a process of its own, which can be ended. */
async function runTool(
  tool: ToolDefinition,
  { args, callId, timeoutMs }: { args: Json; callId: string; timeoutMs: number },
  context: CallContext,
  { header, options, host }: RunContext,
): Promise<Json> {
  const { schemaCheck } = await import("../../providers/schema/check.js");
  const wrongInput = schemaCheck(tool.inputSchema)(args);
  if (wrongInput) throw new CallFailure("TOOL_INVALID_INPUT", `the args do not fit the tool ${tool.id}: ${wrongInput}`);

  const { release } = await context.begin();
  const startedAt = new Date();
  const artifactsDir = context.dir();
  const replyFile = join(artifactsDir, "reply.json");
  rmSync(replyFile, { force: true });
  // A tool that says whether it may be cached has no effect that later calls could depend on.
  context.workplace.touch(tool.cacheable === undefined ? "write" : "read");
  const request: ToolRequest = {
    file: tool.file,
    args,
    replyFile,
    context: {
      runId: header.runId,
      toolCallId: callId,
      definitionId: tool.id,
      workflowInvocationId: header.runId,
      artifactsDir,
    },
  };
  const end = await runProcess(
    {
      command: process.execPath,
      args: [bundlePath("tool-process.js")],
      env: withheldKeys(options.allowEnv),
      stdin: JSON.stringify(request),
    },
    {
      cwd: header.workspace,
      signal: context.signal,
      timeoutMs,
      idleTimeoutMs: options.idleTimeoutMs,
      holdingFile: host.holdingFile,
      onOutput: (_stream, chunk) => context.onActivity({ kind: "message", text: chunk.toString().trimEnd() }),
    },
  ).finally(release);

  context.signal.throwIfAborted();
  if (end.timedOut) throw new CallFailure("TOOL_TIMEOUT", `the tool ${tool.id} ${end.timedOut}, and was stopped`);
  const failed = (why: string): CallFailure =>
    new CallFailure("TOOL_EXECUTION_FAILED", `the tool ${tool.id} failed: ${why}`);
  const size = statSync(replyFile, { throwIfNoEntry: false })?.size;
  if (!size) throw failed(`its process ended (${end.signal ?? `exit code ${end.exitCode}`}) before it returned`);
  if (size > options.maxValueBytes) throw failed(`its output is larger than ${options.maxValueBytes / MB} MB`);
  const reply: ToolReply = JSON.parse(readFileSync(replyFile, "utf8"));
  if ("error" in reply) throw failed(reply.error);
  const wrongOutput = tool.outputSchema && schemaCheck(tool.outputSchema)(reply.value);
  if (wrongOutput) throw failed(`its output does not fit its outputSchema: ${wrongOutput}`);
  const finishedAt = new Date();
  return {
    value: reply.value,
    startedAt: startedAt.toISOString(),
    finishedAt: finishedAt.toISOString(),
    durationMs: finishedAt.getTime() - startedAt.getTime(),
    artifactPath: artifactsDir,
  };
}
