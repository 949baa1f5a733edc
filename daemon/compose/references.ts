import { existsSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import { simple } from "acorn-walk";
import { parse as parseYaml } from "yaml";
import { readWithCompanions } from "../../guest/dialects/index.js";
import type { Source } from "../../guest/isolate/index.js";
import { parseSource, SourceError } from "../../guest/isolate/index.js";
import { schemaCheck } from "../../guest/providers/schema/index.js";
import type { Json, JsonObject } from "../../guest/support/index.js";
import { isObject, messageOf, readText } from "../../guest/support/index.js";
import type { ComposeDocument, Path } from "./document.js";
import { filled, section, wordBut } from "./fields.js";
import { reportIssues } from "./issues.js";

/** Throws for a scheduler script that must not run. */
export type ScriptCheck = (source: Source) => Promise<unknown>;

const fileSource = section(
  { provider: wordBut(["http", "git"], "file"), path: filled },
  { unsupported: ["url", "ref", "format", "username", "password", "token"] },
);

/**
 * Reads and checks what a compose file refers to. Scripts and schemas are put in place; workflow files are returned.
 * It works on the file as written, so that these problems are reported along with the schema's.
 */
export async function resolveReferences(
  document: ComposeDocument,
  checkScript: ScriptCheck,
): Promise<Record<string, string>> {
  const references = new References(document, checkScript);
  const { agents } = document.value;
  for (const [name, agent] of Object.entries(isObject(agents) ? agents : {})) {
    if (!isObject(agent)) continue;
    for (const key of ["input_schema", "output_schema"]) await references.schema(agent, ["agents", name], key);
    const { scheduler } = agent;
    if (!isObject(scheduler)) continue;
    const path = ["agents", name, "scheduler"];
    await references.script(scheduler, path);
    await references.workflow(scheduler, path);
    for (const [index, trigger] of (Array.isArray(scheduler.triggers) ? scheduler.triggers : []).entries()) {
      if (isObject(trigger)) await references.workflow(trigger, [...path, "triggers", index]);
    }
  }
  return references.files;
}

class References {
  readonly files: Record<string, string> = {};
  private readonly folder: string;

  constructor(
    private readonly document: ComposeDocument,
    private readonly checkScript: ScriptCheck,
  ) {
    this.folder = dirname(document.file);
  }

  schema(agent: JsonObject, owner: Path, key: string): Promise<void> {
    const path = [...owner, key];
    return this.reporting(path, () => {
      const given = agent[key];
      if (isObject(given) && typeof given.provider === "string") {
        delete agent[key];
        const file = this.fileOf(given, path);
        if (file) agent[key] = parseYaml(readText(file, "the schema")); // YAML takes JSON too.
      }
      const schema = agent[key];
      if (isObject(schema)) schemaCheck(schema);
    });
  }

  script(scheduler: JsonObject, owner: Path): Promise<void> {
    const path = [...owner, "script"];
    return this.reporting(path, async () => {
      let file: string | undefined;
      if (isObject(scheduler.script)) {
        file = this.fileOf(scheduler.script, path);
        delete scheduler.script;
        if (file) scheduler.script = readText(file, "the script");
      }
      if (typeof scheduler.script !== "string") return;
      const source = { file: file ?? INLINE, text: scheduler.script };
      await this.checkScript(source);
      // One that is not here may be in the image or the workspace.
      for (const named of workflowsNamedIn(source).map((name) => resolve(this.folder, name)))
        if (existsSync(named)) await this.readWorkflow(named);
    });
  }

  workflow(holder: JsonObject, owner: Path): Promise<void> {
    const { workflow } = holder;
    const given = isObject(workflow) ? workflow : { file: workflow ?? null };
    return this.reporting([...owner, "workflow", "file"], async () => {
      if (typeof given.file !== "string" || !given.file.trim()) return;
      const file = resolve(this.folder, given.file);
      await this.readWorkflow(file, typeof given.dialect === "string" ? given.dialect : undefined);
      holder.workflow = { ...given, file: relative(this.folder, file) };
    });
  }

  private async readWorkflow(file: string, dialect?: string): Promise<void> {
    const agentProfiles = Object.fromEntries(Object.keys(this.document.value.agents ?? {}).map((name) => [name, {}]));
    const files = await readWithCompanions(file, this.folder, { dialect, agentProfiles });
    for (const [path, text] of files) this.files[relative(this.folder, path)] = text;
  }

  private fileOf(source: Json, path: Path): string | undefined {
    const parsed = fileSource.safeParse(source);
    if (parsed.error) reportIssues(this.document, parsed.error, path);
    return parsed.data && resolve(this.folder, parsed.data.path);
  }

  private async reporting(path: Path, step: () => unknown): Promise<void> {
    try {
      await step();
    } catch (error) {
      if (!(error instanceof SourceError)) return this.document.add(path, messageOf(error));
      const { file, line, column, reason: message } = error;
      if (file === INLINE) this.document.addInside(path, line, column, message);
      else this.document.addElsewhere({ file, line, column, message });
    }
  }
}

const INLINE = "<script>";

/** The relative paths that a script gives to `scheduler.workflow()` in so many words. */
function workflowsNamedIn(source: Source): string[] {
  const names: string[] = [];
  simple(parseSource(source, "script"), {
    CallExpression({ callee, arguments: [first] }) {
      const isCall = source.text.slice(callee.start, callee.end).replace(/\s/g, "") === "scheduler.workflow";
      if (isCall && first?.type === "Literal" && typeof first.value === "string") names.push(first.value);
    },
  });
  return names.filter((name) => !isAbsolute(name));
}
