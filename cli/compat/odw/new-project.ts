import { existsSync, mkdirSync } from "node:fs";
import { isAbsolute, posix } from "node:path";
import { stringify } from "yaml";
import { CONFIG_FILE } from "../../../guest/dialects/odw/index.js";
import { ADAPTERS, MOCK, resolveProvider } from "../../../guest/providers/index.js";
import { UserError } from "../../../guest/support/index.js";
import { checkProgram } from "../../doctor/providers.js";
import { askLine } from "../../support/ask.js";
import type { GlobalOptions } from "../../support/command.js";
import { print, printJson, tell } from "../../support/print.js";
import { scaffold, scaffoldText, shipped } from "../../support/scaffold.js";
import type { FolderFlags, OdwFlags } from "./flags.js";

export type RunCommand = (file: string, flags: GlobalOptions & OdwFlags & { provider: string }) => Promise<void>;

export interface InitFlags extends GlobalOptions, OdwFlags, FolderFlags {
  yes?: boolean;
  provider?: string;
  force?: boolean;
  runSmokeTest?: boolean;
}

async function chosenProvider({ provider, yes }: InitFlags): Promise<string> {
  if (provider || yes || !process.stdin.isTTY) return provider ?? MOCK;
  const names = Object.keys(ADAPTERS);
  const findings = await Promise.all(names.map((name) => checkProgram({ provider: name }, false)));
  const found = [MOCK, ...names.filter((_name, index) => findings[index]?.status !== "absent")];
  return (await askLine(`Default provider (${found.join(", ")}) [${MOCK}]: `)) || MOCK;
}

function inside(folder: string): string {
  const path = posix.normalize(folder).replace(/\/$/, "");
  if (isAbsolute(path) || path.split("/")[0] === "..") throw new UserError(`${folder} is not inside the project`);
  return path;
}

const scriptsIn = (folder: string, stem: string): string[] =>
  ["ts", "js"].map((ending) => `${folder}/**/${stem}.${ending}`);

/** Writes an Open Dynamic Workflow project into the current folder. */
export async function init(flags: InitFlags, run: RunCommand): Promise<void> {
  const workflows = inside(flags.workflowsDir ?? "workflows");
  const agents = inside(flags.agentsDir ?? ".open-dynamic-workflow/agents");
  const tools = inside(flags.toolsDir ?? ".open-dynamic-workflow/tools");
  const example = `${workflows}/example.workflow.ts`;
  const config = {
    outDir: ".open-dynamic-workflow/runs",
    defaultProvider: resolveProvider(await chosenProvider(flags)).provider,
    concurrency: 4,
    workflow: { include: scriptsIn(workflows, "*.workflow") },
    sharedAgents: { include: scriptsIn(agents, "*") },
    tools: { include: scriptsIn(tools, "*") },
  };
  const files = {
    [CONFIG_FILE]: stringify(config),
    ".open-dynamic-workflow/globals.d.ts": shipped("../types/odw.d.ts"),
    [example]: shipped("starter/odw/workflows/example.workflow.ts"),
    [`${tools}/example.tool.ts`]: shipped("starter/odw/example.tool.ts"),
  };
  const existing = Object.keys(files).filter((name) => existsSync(name));
  if (flags.strict && existing.length > 0) throw new UserError(`these are there already: ${existing.join(", ")}`);
  const done = scaffold(process.cwd(), files, flags.force);
  mkdirSync(agents, { recursive: true });

  const text = `${scaffoldText(done)}\n\nNext: agent-compose workflow run ${example}`;
  const isJson = flags.json || (flags.report ?? "pretty") !== "pretty";
  if (!flags.runSmokeTest) return isJson ? printJson(done) : print(text);
  tell(text);
  const smokeTest = { json: flags.json, report: flags.report, provider: MOCK };
  await run(example, smokeTest);
}
