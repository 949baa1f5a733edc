import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as z from "zod";
import type { RunOptions } from "../../guest/journal/events.js";
import { unknownCodexModels } from "../../guest/providers/codex-models.js";
import { EFFORTS } from "../../guest/providers/settings.js";
import { messageOf } from "../../guest/support/errors.js";
import type { Json } from "../../guest/support/json.js";
import { currentPaths } from "../../guest/support/paths.js";
import { newRunId } from "../../guest/workflow/request.js";
import { storeRootOf } from "../../guest/workflow/review/files.js";
import { startDetached } from "../runs/start.js";
import { withProjectProfiles } from "../workflows/profiles.js";
import { findWorkflow } from "../workflows/target.js";
import { approval, decide } from "./approvals.js";
import { openTerminal, watchCommand } from "./terminal.js";
import { addTool, projectDir, store } from "./tool.js";
import { ofWorkflow, profileOptions } from "./workflow-input.js";

const input = {
  ...ofWorkflow,
  args: z.unknown().optional().describe("Any JSON value: the script's args"),
  adapter: z.enum(["auto", "sdk", "exec", "simulate"]).default("auto").describe("simulate is a free dry run on mock"),
  provider: z.string().optional().describe("For calls that name none, such as codex (the default) or claude"),
  model: z.string().optional(),
  reasoning: z.enum(EFFORTS).optional(),
  modelMap: z.record(z.string(), z.string()).optional().describe("Models by phase, agent or phase:agent"),
  promptSuffix: z.string().optional(),
  permissions: z.enum(["read-only", "workspace-write", "full"]).optional().describe("For calls that name none"),
  concurrency: z.number().int().min(1).optional(),
  tokenBudget: z.number().int().min(1).optional(),
  approval,
  ...store,
  openTui: z.boolean().default(true).describe("Open the dashboard for the user"),
  terminalApp: z.enum(["default", "auto", "harness", "terminal"]).default("default"),
  terminalColumns: z.number().int().min(100).max(500).default(190),
  terminalRows: z.number().int().min(24).max(120).default(42),
};

function optionsOf(given: z.output<z.ZodObject<typeof input>>): RunOptions {
  const { provider, modelMap, promptSuffix, permissions, concurrency, tokenBudget, storageScope, storeRoot } = given;
  return {
    ...{ provider, modelMap, promptSuffix, permissions, concurrency, tokenBudget, storageScope, storeRoot },
    ...profileOptions(given),
    mock: given.adapter === "simulate" || undefined,
    forceModel: given.model,
    forceEffort: given.reasoning,
  };
}

/** The caller's models that `error` refuses. */
async function modelIssues({ forceModel, modelMap = {} }: RunOptions, error: string): Promise<object | undefined> {
  const named = [forceModel ?? [], Object.values(modelMap)].flat().filter((model) => error.includes(`"${model}"`));
  const unknown = await unknownCodexModels(named, undefined, () => {});
  const issues = unknown.map(({ model, suggestion }) => ({ model, suggestion }));
  return unknown[0] && { issues, validModels: unknown[0].known };
}

export function addStartTools(server: McpServer): void {
  addTool(server, "workflow_run", {
    description:
      "Start a workflow of coding agents, and return at once. The run outlives this session. Agent calls cost money: rehearse a new file with adapter simulate.",
    input,
    async run(given) {
      const cwd = projectDir(given.cwd);
      const { file, dialect } = await findWorkflow(given.workflowPath, cwd);
      const asked = optionsOf(given);
      const options = dialect === "spec" ? await withProjectProfiles(asked, cwd) : asked;
      const runId = newRunId();
      const verdict = await decide({ file, workspace: cwd, options }, runId, given.approval);
      if ("refusal" in verdict) return verdict.refusal;
      const request = {
        runId,
        file,
        args: given.args as Json | undefined,
        workspace: cwd,
        stateRoot: currentPaths().stateRoot,
        options: { ...options, ...verdict.options },
      };
      const handle = await startDetached({ request }).catch(messageOf);
      if (typeof handle === "string")
        return { ok: false, error: handle, ...(await modelIssues(options, handle)), workflowPath: file };
      const size = { columns: given.terminalColumns, rows: given.terminalRows };
      const dashboard = given.openTui
        ? await openTerminal(handle.place, cwd, { app: given.terminalApp, ...size })
        : { opened: false, command: watchCommand(runId) };
      const { storageScope = "codex-home" } = given;
      const storeRoot = storeRootOf(request);
      const { platform } = process;
      return {
        runId,
        cwd,
        workflowPath: file,
        storageScope,
        storeRoot,
        platform,
        dashboard: { ...dashboard, ...size },
      };
    },
  });
}
