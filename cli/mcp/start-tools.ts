import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as z from "zod";
import { DEFAULT_PROVIDER, providerNamed, unknownModelsOf } from "../../guest/providers/index.js";
import { storeRootOf } from "../../guest/reviews/index.js";
import type { Json } from "../../guest/support/index.js";
import { currentPaths, messageOf } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import { newRunId, optionsIn } from "../../guest/workflow/index.js";
import { ADAPTER_WORDS, TOOL_NAMES } from "../compat/cwf.js";
import { startDetached } from "../runs/start.js";
import { withInstalledProvider } from "../workflows/installed-provider.js";
import { withProjectProfiles } from "../workflows/profiles.js";
import { findWorkflow } from "../workflows/target.js";
import { approval, decide } from "./approvals.js";
import { personAt } from "./person.js";
import { openTerminal, watchCommand } from "./terminal.js";
import { addTool, anyJson, projectDir } from "./tool.js";
import { ofWorkflow, profileOptions } from "./workflow-input.js";

const OPTIONS = optionsIn("mcp").map((option) => ({ ...option, key: TOOL_NAMES[option.name] ?? option.name }));
const optionInputs: object = Object.fromEntries(
  OPTIONS.map(({ key, schema, help }) => [key, schema.optional().describe(help)]),
);

const input = {
  ...ofWorkflow,
  args: anyJson.optional().describe("Any JSON value: the script's args"),
  adapter: z.enum(ADAPTER_WORDS).default("auto").describe("simulate is a free dry run on mock"),
  ...optionInputs,
  approval,
  openTui: z.boolean().default(true).describe("Open the dashboard for the user"),
  terminalApp: z.enum(["default", "auto", "harness", "terminal"]).default("default"),
  terminalColumns: z.number().int().min(100).max(500).default(190),
  terminalRows: z.number().int().min(24).max(120).default(42),
};

function optionsOf(given: z.output<z.ZodObject<typeof input>>): RunOptions {
  const own = OPTIONS.map(({ name, key }) => [name, Reflect.get(given, key)]);
  return { ...Object.fromEntries(own), ...profileOptions(given), mock: given.adapter === "simulate" || undefined };
}

/** The caller's models that `error` refuses. */
async function modelIssues(
  { provider = DEFAULT_PROVIDER, forceModel, modelMap = {} }: RunOptions,
  error: string,
): Promise<object | undefined> {
  const named = [forceModel ?? [], Object.values(modelMap)].flat().filter((model) => error.includes(`"${model}"`));
  const unknown = await unknownModelsOf(providerNamed(provider) ?? provider, undefined, named, () => {});
  const issues = unknown.map(({ model, suggestion }) => ({ model, suggestion }));
  return unknown[0] && { issues, validModels: unknown[0].known };
}

export function addStartTools(server: McpServer): void {
  addTool(server, "workflow_run", {
    description:
      "Start a workflow of coding agents, and return at once. The run outlives this session. Agent calls cost money: rehearse a new file with adapter simulate.",
    input,
    async run(given, signal) {
      const cwd = projectDir(given.cwd);
      const { file, dialect } = await findWorkflow(given.workflowPath, cwd);
      const asked = optionsOf(given);
      const options =
        dialect === "spec"
          ? await withProjectProfiles(asked, cwd)
          : dialect === "native"
            ? withInstalledProvider(asked)
            : asked;
      const runId = newRunId();
      const verdict = await decide({ file, workspace: cwd, options }, runId, {
        said: given.approval,
        person: personAt(server, signal),
      });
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
        ? await openTerminal(handle.location, cwd, { app: given.terminalApp, ...size })
        : { opened: false, command: watchCommand(runId) };
      const { storageScope = "codex-home" } = options;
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
