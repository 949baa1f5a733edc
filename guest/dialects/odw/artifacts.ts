// The folder that Open Dynamic Workflow keeps for a run. It is written from the journal as the run goes, and never read.

import { copyFileSync, existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { type CallState, callDirOf, type JournalEvent, loadValue, type RunState } from "../../journal/index.js";
import {
  type Files,
  folderName,
  type Json,
  type JsonObject,
  sha256,
  version,
  writeFiles,
} from "../../support/index.js";
import { optionsOf } from "../../workflow/index.js";
import { isoTime, RunFolder } from "../run-folder.js";
import { type AgentTeller, objectOf } from "./agent-events.js";
import { type OdwEvent, Story } from "./story.js";

const listOf = (value: Json | undefined): JsonObject[] => (Array.isArray(value) ? value.map(objectOf) : []);
/** Text too is written as JSON, where the file's name says so. */
const asJson = (value: Json | undefined): string | undefined =>
  value === undefined ? value : `${JSON.stringify(value, null, 2)}\n`;

/** Files by the parts of their folder's path. */
type Put = [parts: (Json | undefined)[], files: Files];

function filesOfAgent({ asked, about, result }: AgentTeller): Put[] {
  const dir = String(asked.dir).split("/");
  const { provider, model, permissions } = about;
  if (!result) {
    const metadata = {
      ...objectOf(about.metadata),
      provider,
      model,
      permissions,
      resolutionSource: asked.modelResolutionSource,
      structuredOutputTransport: asked.transport,
    };
    return [
      [
        dir,
        {
          "prompt.txt": asked.prompt,
          "schema.json": asked.schema,
          "permissions.json": permissions,
          "metadata.json": metadata,
          "stdout.log": "",
          "stderr.log": "",
        },
      ],
    ];
  }
  const error = objectOf(objectOf(result.error).cause ?? result.error);
  const files = {
    "stdout.log": result.stdout,
    "stderr.log": result.stderr,
    "raw-result.json": result,
    "normalized-result.json": asJson(result.json === undefined ? result.text : result.json),
    "validation-error.json": error.code === "SCHEMA_VALIDATION_FAILED" ? [error] : undefined,
    "cache-hit.json": result.cache,
    "retry-summary.json": result.retry,
    "result.json": result.retry && result,
  };
  return [
    [dir, files],
    ...listOf(objectOf(result.retry).attempts).map(
      (one): Put => [[...dir, "attempts", one.attempt], { "result.json": one }],
    ),
  ];
}

const foldersOf = (ids: string[] = []): JsonObject =>
  Object.fromEntries(ids.map((id) => [id, { dir: `agents/${folderName(id)}` }]));

function filesOf({ type, payload }: OdwEvent, { finalStates }: Story): Put[] {
  const [kind] = /^.*(?=\.)/.exec(type) ?? [];
  const isStart = type.endsWith(".started");
  const { error } = payload;
  switch (kind) {
    case "workflow.invocation": {
      const { args, output, ...summary } = payload;
      const ended = {
        "error.json": error,
        "result.json": error ? undefined : { status: summary.status, result: output },
      };
      return [
        [
          ["workflows", summary.workflowInvocationId],
          { "summary.json": { status: "running", ...summary }, ...(isStart ? { "input.json": payload } : ended) },
        ],
      ];
    }
    case "pipeline": {
      const { results, ...summary } = payload;
      return [[["pipelines", payload.pipelineId], { "pipeline.json": { ...payload, summary } }]];
    }
    case "pipeline.item": {
      const dir = ["pipelines", payload.pipelineId, "items", payload.itemIndex];
      const stages = listOf(payload.stages).map(
        (stage): Put => [
          [...dir, "stages", stage.stageName],
          { "stage-result.json": { ...stage, childAgentArtifacts: foldersOf(stage.childAgentIds as string[]) } },
        ],
      );
      return [[dir, { "item.json": payload.result }], ...stages];
    }
    case "loop": {
      const { initialState, statePreview: _preview, ...rest } = payload;
      const loop: JsonObject = { ...rest, finalState: finalStates.get(rest.loopId) as Json };
      const ended = { "result.json": loop, "final-state.json": asJson(loop.finalState), "error.json": error };
      return [
        [
          ["loops", loop.loopId],
          { "loop.json": loop, ...(isStart ? { "initial-state.json": asJson(initialState) } : ended) },
        ],
      ];
    }
    case "loop.round": {
      const { loopId, roundNumber, inputState, result, nestedCalls } = payload;
      const files = {
        "input-state.json": asJson(inputState),
        "run-result.json": asJson(result),
        "next-state.json": asJson(objectOf(result).nextState),
        "nested-calls.json": nestedCalls,
        "error.json": error,
      };
      return [[["loops", loopId, "rounds", `${roundNumber}`.padStart(4, "0")], files]];
    }
    case "tool": {
      const { args, value, ...about } = payload;
      const metadata = {
        schemaVersion: "open-dynamic-workflow.tool.v1",
        status: isStart ? "running" : "queued",
        ...about,
      };
      return about.toolCallId
        ? [
            [
              ["tools", about.toolCallId],
              {
                "input.json": asJson(args),
                "metadata.json": metadata,
                "output.json": asJson(value),
                "error.json": error,
                "cache-hit.json": about.cache,
              },
            ],
          ]
        : [];
    }
    default:
      return [];
  }
}

export class ArtifactFolder extends RunFolder {
  private readonly story: Story;
  private readonly entries: object[] = [];

  constructor(runDir: string, run: RunState) {
    super(runDir, run);
    this.story = new Story(runDir, run);
  }

  protected get dir(): string {
    return String(this.story.resolved?.artifactsDir);
  }

  protected write(event: JournalEvent): void {
    const { story } = this;
    const told = story.take(event);
    if (!story.resolved) return;
    if (told[0]?.sequence === 1) this.begin(story.resolved);
    const noted = event.type === "note" && event.kind.startsWith("agent.") && story.lastAgent;
    for (const [parts, files] of [...(noted ? filesOfAgent(noted) : []), ...told.flatMap((one) => filesOf(one, story))])
      writeFiles(join(this.dir, ...parts.map((part) => folderName(`${part}`))), files);
    if (noted) this.copyOutput(noted);
    if (told[0]?.sequence === 1)
      writeFiles(join(this.dir, "workflows", story.header.runId), { "input.json": { args: story.resolved.args } });
    const call = "index" in event ? this.run.calls[event.index - 1] : undefined;
    if (call?.endedLine === event.n) this.noteCall(call);
    this.append("events.jsonl", told);
  }

  protected finish(): string | undefined {
    if (!this.story.resolved) return undefined;
    const report = this.story.report();
    const { values = {}, metadata = {} } = this.story.kept.context ?? {};
    writeFiles(this.dir, {
      "cache-index.json": this.cacheIndex(),
      "context/root-final.json": values,
      "context/summary.json": metadata,
    });
    this.replace("report.json", report);
    this.replace("manifest.json", this.manifest(report));
    return `artifacts: ${this.dir}`;
  }

  /** What the program itself printed in its last attempt, where the script got only the reply. */
  private copyOutput({ call, asked, result }: AgentTeller): void {
    if (!call || !result || asked.provider === "mock") return;
    const dir = join(
      this.dir,
      ...String(asked.dir)
        .split("/")
        .map((part) => folderName(part)),
    );
    for (const stream of ["stdout", "stderr"]) {
      const log = join(callDirOf(this.runDir, call.index), `${stream}.${call.attempts}.log`);
      if (existsSync(log)) copyFileSync(log, join(dir, `${stream}.log`));
    }
  }

  private cacheIndex(): object {
    return { schemaVersion: "open-dynamic-workflow.cache-index.v1", entries: this.entries };
  }

  private noteCall({ index, description: { kind, key, label }, identity, result }: CallState): void {
    const { agentId, isNamed, dir } = this.story.agents.get(key)?.asked ?? {};
    const entry = {
      sequence: index,
      kind,
      key,
      label,
      callId: isNamed ? agentId : undefined,
      agentId,
      fingerprint: identity.content,
      status: result?.error ? "failed" : "succeeded",
      resultPath: dir && `${dir}/normalized-result.json`,
    };
    if (!result?.error && !optionsOf(this.story.header).dialectOptions?.noCache) this.entries.push(entry);
    this.append("calls.jsonl", [entry]);
  }

  private manifest({ status = "running", finishedAt, error }: JsonObject): object {
    const { header, identity, resolved } = this.story;
    const { runId, file, workspace, resumedFrom } = header;
    const createdAt = isoTime(this.run.startedAt);
    return {
      schemaVersion: "open-dynamic-workflow.manifest.v1",
      ...{
        runId,
        status,
        createdAt,
        updatedAt: finishedAt ?? createdAt,
        workflowPath: file,
        workflowHash: sha256(this.script()),
        workflow: identity,
      },
      ...{
        openDynamicWorkflowVersion: version(),
        cwd: workspace,
        configPath: resolved?.configPath,
        resumedFrom,
        error,
      },
    };
  }

  private begin({ settings: given, args, profile, profileValues, configPath, aliases }: JsonObject): void {
    const { header, identity } = this.story;
    const { runId, file, workspace: cwd } = header;
    const settings = objectOf(given);
    const { dialectOptions: flags = {}, provider, forceModel: model, concurrency, maxAgentCalls } = optionsOf(header);
    const { report, timeoutMs, thinkingEffort, strict = false, noCache = false, verbose = false } = flags;
    const outDir = dirname(this.dir);
    const words = Object.entries(objectOf(header.args && loadValue(this.runDir, header.args))).map(
      ([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`,
    );
    writeFiles(this.dir, {
      "workflow.input.ts": this.script(),
      "config.resolved.json": {
        ...settings,
        cwd,
        configPath,
        outDir,
        defaultProvider: settings.provider,
        defaultModel: settings.model,
        providerAliases: aliases,
        reporting: { mode: settings.report, verbose: settings.verbose },
      },
      "run-input.json": {
        schemaVersion: "open-dynamic-workflow.run-input.v2",
        ...{
          runId,
          workflowFile: file,
          requestedTarget: identity.requestedTarget,
          targetKind: identity.targetKind,
          workflowName: identity.name,
          cwd,
          configPath,
          args,
          profile: profile && { ...objectOf(profile), ...objectOf(profileValues) },
        },
        output: {
          effectiveRunsRoot: outDir,
          source: settings.outDirSource,
          selectedProfile: settings.profile,
          explicitCliOut: flags.outDir,
        },
        invocation: {
          provider,
          model,
          args: words,
          report,
          concurrency,
          timeoutMs,
          maxAgentCalls,
          noCache,
          failFast: settings.failFast,
          verbose,
          thinkingEffort,
          strict,
        },
      },
      "calls.jsonl": "",
      "cache-index.json": this.cacheIndex(),
    });
    this.replace("manifest.json", this.manifest({}));
  }
}
