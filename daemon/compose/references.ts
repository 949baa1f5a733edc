import { existsSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import { simple } from "acorn-walk";
import { parse as parseYaml } from "yaml";
import { readWithCompanions } from "../../guest/dialects/index.js";
import type { Source } from "../../guest/isolate/index.js";
import { parseSource, SourceError } from "../../guest/isolate/index.js";
import { schemaCheck } from "../../guest/providers/schema/index.js";
import type { JsonObject } from "../../guest/support/index.js";
import { isObject, messageOf, readText, UserError } from "../../guest/support/index.js";
import type { ComposeDocument, Path } from "./document.js";
import { reportIssues } from "./issues.js";
import { isSource, type TextSource, textSource } from "./text-source.js";

/** What reading a file needs from the rest of the daemon. */
export interface Readers {
  /** Throws for a scheduler script that must not run. */
  checkScript(source: Source): Promise<unknown>;
  /** Gets a text from `http` or `git`. Its `file` names it in errors. */
  fetchText(source: TextSource, projectDir: string): Promise<Source>;
}

/**
 * Reads and checks what a compose file refers to. Scripts and schemas are put in place; workflow files are returned.
 * It works on the file as written, so that these problems are reported along with the schema's.
 */
export async function resolveReferences(document: ComposeDocument, readers: Readers): Promise<Record<string, string>> {
  const references = new References(document, readers);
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
    private readonly readers: Readers,
  ) {
    this.folder = dirname(document.file);
  }

  schema(agent: JsonObject, owner: Path, key: string): Promise<void> {
    const path = [...owner, key];
    return this.reporting(path, async () => {
      if (isSource(agent[key])) {
        const source = await this.take(agent, path, "the schema");
        if (source) agent[key] = parseYaml(source.text); // YAML takes JSON too.
      }
      if (typeof agent[key] === "boolean") agent[key] = agent[key] ? {} : { not: {} };
      const schema = agent[key];
      if (isObject(schema)) schemaCheck(schema);
    });
  }

  script(scheduler: JsonObject, owner: Path): Promise<void> {
    const path = [...owner, "script"];
    return this.reporting(path, async () => {
      const read = isObject(scheduler.script) ? await this.take(scheduler, path, "the script") : undefined;
      if (read && !read.text.trim()) throw new UserError(`${read.file} is empty`);
      if (read) scheduler.script = read.text;
      if (typeof scheduler.script !== "string") return;
      const source = read ?? { file: INLINE, text: scheduler.script };
      await this.readers.checkScript(source);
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

  /** Takes the source at the end of `path` out of its holder, and reads it. */
  private async take(holder: JsonObject, path: Path, what: string): Promise<Source | undefined> {
    const key = String(path.at(-1));
    const { data, error } = textSource.safeParse(holder[key]);
    delete holder[key];
    if (error) return void reportIssues(this.document, error, path);
    if (data.provider !== "file") return this.readers.fetchText(data, this.folder);
    const file = resolve(this.folder, String(data.path));
    return { file, text: readText(file, what) };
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
