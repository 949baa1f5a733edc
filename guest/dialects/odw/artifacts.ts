import type { RunHeader } from "../../journal/events.js";
import { loadValue } from "../../journal/values.js";
import { type Files, folderName, writeFiles } from "../../support/files.js";
import type { Json, JsonObject } from "../../support/json.js";
import type { EndedRun } from "../../workflow/script/dialect.js";
import { eventsOf, promptOf } from "../ended-run.js";
import { Story } from "./story.js";

// The folder that Open Dynamic Workflow keeps for a run. It is written from the journal when the run ends, and never read.

const objectOf = (value: Json | undefined): JsonObject => Object(value);
const listOf = (value: Json | undefined): JsonObject[] => (Array.isArray(value) ? value.map(objectOf) : []);
const jsonLines = (values: unknown[]): string => values.map((value) => `${JSON.stringify(value)}\n`).join("");
/** Text too is written as JSON, where the file's name says so. */
const asJson = (value: Json | undefined): string | undefined =>
  value === undefined ? value : `${JSON.stringify(value, null, 2)}\n`;

class Folder {
  readonly files: Files = {};

  put(parts: (Json | undefined)[], files: Files): void {
    const dir = parts.map((part) => folderName(`${part}`)).join("/");
    for (const [name, content] of Object.entries(files)) this.files[`${dir}/${name}`] = content;
  }
}

function putAgents(folder: Folder, story: Story, { run, runDir }: EndedRun): void {
  const calls = new Map(run.calls.map((call) => [call.description.key, call]));
  for (const { key, schema, result: given } of story.ended("agent")) {
    const result = objectOf(given);
    const dir = `${objectOf(result.artifacts).dir}`.split("/");
    const call = calls.get(`${key}`);
    const error = objectOf(objectOf(result.error).cause ?? result.error);
    folder.put(dir, {
      "prompt.txt": call && promptOf(runDir, call),
      "stdout.log": result.stdout,
      "stderr.log": result.stderr,
      "raw-result.json": result,
      "normalized-result.json": asJson(result.json === undefined ? result.text : result.json),
      "schema.json": schema,
      "validation-error.json": error.code === "SCHEMA_VALIDATION_FAILED" ? error : undefined,
      "permissions.json": result.permissions,
      "metadata.json": { provider: result.provider, model: result.model, ...objectOf(result.metadata) },
      "retry-summary.json": result.retry,
      "result.json": result.retry && result,
    });
    for (const attempt of listOf(objectOf(result.retry).attempts))
      folder.put([...dir, "attempts", attempt.attempt], { "result.json": attempt });
  }
}

function putSteps(folder: Folder, story: Story): void {
  for (const { workflowInvocationId: id, args } of story.payloads(/^workflow\.invocation\.started$/))
    folder.put(["workflows", id], { "input.json": args });
  for (const { output, ...summary } of story.ended("workflow\\.invocation")) {
    const { workflowInvocationId: id, error } = summary;
    folder.put(["workflows", id], {
      "summary.json": summary,
      "error.json": error,
      "result.json": error ? undefined : asJson(output),
    });
  }

  for (const pipeline of story.ended("pipeline"))
    folder.put(["pipelines", pipeline.pipelineId], { "pipeline.json": pipeline });
  for (const { pipelineId, itemIndex, result } of story.ended("pipeline\\.item")) {
    const dir = ["pipelines", pipelineId, "items", itemIndex];
    folder.put(dir, { "item.json": result });
    for (const stage of listOf(objectOf(result).stages))
      folder.put([...dir, "stages", stage.stageName], { "stage-result.json": stage });
  }

  for (const { initialState, ...loop } of story.payloads(/^loop\.started$/))
    folder.put(["loops", loop.loopId], { "loop.json": loop, "initial-state.json": asJson(initialState) });
  for (const loop of story.ended("loop"))
    folder.put(["loops", loop.loopId], {
      "result.json": loop,
      "final-state.json": asJson(loop.finalState),
      "error.json": loop.error,
    });
  for (const { loopId, roundNumber, inputState, result, nestedCalls, error } of story.payloads(/^loop\.round\./)) {
    const files = {
      "run-result.json": asJson(result),
      "next-state.json": asJson(objectOf(result).nextState),
      "nested-calls.json": nestedCalls,
      "error.json": error,
    };
    folder.put(
      ["loops", loopId, "rounds", `${roundNumber}`.padStart(4, "0")],
      nestedCalls ? files : { "input-state.json": asJson(inputState) },
    );
  }

  for (const { args, ...about } of story.payloads(/^tool\.started$/))
    folder.put(["tools", about.toolCallId], { "input.json": asJson(args), "metadata.json": about });
  for (const { toolCallId, value, error } of story.ended("tool"))
    folder.put(["tools", toolCallId], { "output.json": asJson(value), "error.json": error });
}

export function leaveArtifacts(ended: EndedRun): string | undefined {
  const { run, runDir } = ended;
  const story = new Story(runDir, run);
  for (const event of eventsOf(ended)) story.take(event);
  const [resolved] = story.payloads(/^workflow\.resolved$/);
  if (!resolved) return undefined;

  const { runId, file, workspace: cwd, script, options, resumedFrom } = run.header as RunHeader;
  const report = story.report();
  const { status, startedAt, finishedAt, meta } = report;
  const { values, metadata = {} } = objectOf(report.context);
  const calls = run.calls.map(({ index, description: { kind, key, label }, identity, status }) => ({
    sequence: index,
    kind,
    key,
    label,
    fingerprint: identity.content,
    status,
  }));
  const folder = new Folder();
  putAgents(folder, story, ended);
  putSteps(folder, story);
  writeFiles(`${resolved.artifactsDir}`, {
    ...folder.files,
    "manifest.json": { runId, status, meta, workflowPath: file, cwd, resumedFrom, startedAt, finishedAt },
    "workflow.input.ts": script && loadValue(runDir, script),
    "config.resolved.json": resolved.settings,
    "run-input.json": { runId, workflowFile: file, cwd, args: resolved.args, options },
    "calls.jsonl": jsonLines(calls),
    "cache-index.json": { entries: calls.filter((call) => call.status === "done" || call.status === "cached") },
    "events.jsonl": jsonLines(story.events),
    "context/root-final.json": values,
    "context/summary.json": metadata,
    "report.json": report,
  });
  return `artifacts: ${resolved.artifactsDir}`;
}
