import { basename, join } from "node:path";
import { asJavaScript } from "../isolate/javascript.js";
import { parseSource } from "../isolate/source.js";
import { BUILT_IN_NAMES, builtInFile } from "../reviews/built-in.js";
import { messageOf } from "../support/errors.js";
import { filesBelow, isFile } from "../support/files.js";
import { homePath } from "../support/home.js";
import { readText } from "../support/text.js";
import type { RunOptions } from "../workflow/options.js";
import { detectDialect } from "./detect.js";
import { literalIfAny } from "./meta.js";
import { readScript } from "./read-script.js";
import { metaNode, propertyOf } from "./syntax.js";

export const SAVED_FOLDER = ".codex-workflows/workflows";
const PROJECT_FOLDERS = [".agent-compose/workflows", ".claude/workflows"];

export interface ListedWorkflow {
  /** What `workflow run` takes: the declared name, or for a saved workflow the name that it was saved under. */
  name: string;
  origin: "project" | "saved" | "built-in";
  file: string;
  dialect?: string;
  description?: string;
  /** Why it cannot run. */
  problem?: string;
}

export const stemOf = (file: string): string => basename(file).replace(/(\.workflow)?\.\w+$/, "");

/** Gives nothing for a file that is no workflow, such as data or a module. */
async function describe(file: string, origin: ListedWorkflow["origin"], dir: string): Promise<ListedWorkflow[]> {
  const listed: ListedWorkflow = { name: stemOf(file), origin, file };
  try {
    const given = { file, text: readText(file, "the workflow file") };
    const source = await asJavaScript(given);
    const { name: dialect, program } = detectDialect(source);
    const isScript = (): boolean =>
      dialect === "cwf" || metaNode(program ?? parseSource(source, "module")) !== undefined;
    if (dialect === "spec" ? !/"root"\s*:/.test(source.text) : !isScript()) return [];
    listed.dialect = dialect;
    // One with a mistake must still be found by its name, so that the mistake can be told.
    const node = program && metaNode(program);
    const declared = node?.type === "ObjectExpression" && literalIfAny(source, propertyOf(node, "name"));
    if (typeof declared === "string" && origin !== "saved") listed.name = declared;
    const { meta } = await readScript(given, { roots: [dir], options: {}, file, alone: true }, dialect);
    return [{ ...listed, name: origin === "saved" ? listed.name : meta.name, description: meta.description }];
  } catch (error) {
    return [{ ...listed, problem: messageOf(error) }];
  }
}

/** An Open Dynamic Workflow configuration says which scripts are the project's. */
async function configured(usual: string[], dir: string, options: RunOptions): Promise<string[]> {
  if (!options.dialectOptions?.config && !isFile(join(dir, ".open-dynamic-workflow/config.yaml"))) return usual;
  const [{ loadProject }, { filesOf }] = await Promise.all([import("./odw/project.js"), import("./odw/discovery.js")]);
  return [
    ...filesOf(loadProject({ roots: [dir], options }), dir, "workflow"),
    ...usual.filter((file) => file.endsWith(".json")),
  ];
}

/** The workflows that can be run by name in a folder. Of two with one name, the first is meant. */
export async function listWorkflows(dir: string, options: RunOptions = {}): Promise<ListedWorkflow[]> {
  const below = (folder: string): string[] => filesBelow(folder, /(?<!\.d)\.([mc]?[jt]s|json)$/);
  const groups: [ListedWorkflow["origin"], string[]][] = [
    [
      "project",
      [
        ...new Set([
          ...(await configured(below(join(dir, "workflows")), dir, options)),
          ...PROJECT_FOLDERS.flatMap((folder) => below(join(dir, folder))),
        ]),
      ],
    ],
    ["saved", [join(dir, SAVED_FOLDER), join(homePath(), "workflows", "library")].flatMap(below)],
    ["built-in", BUILT_IN_NAMES.flatMap((name) => builtInFile(name) ?? [])],
  ];
  const listed: ListedWorkflow[] = [];
  for (const [origin, files] of groups) for (const file of files) listed.push(...(await describe(file, origin, dir)));
  return listed;
}
