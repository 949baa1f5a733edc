import type { Program } from "acorn";
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { Isolate, ScriptError } from "../../isolate/isolate.js";
import { type Source, SourceError } from "../../isolate/source.js";
import { compile, editable, rewriteDefault, userFrames } from "../../isolate/transform.js";
import { VERDICTS } from "../../reviews/review.js";
import { MB } from "../../support/text.js";
import { DEFAULT_SLICE_MS } from "../../workflow/options.js";
import { answerBuiltin, installBuiltins } from "../../workflow/script/builtins.js";
import type { Read, Reading } from "../../workflow/script/readings.js";
import { recordedGlobals } from "../clock-prelude.js";

const filled = z.string().min(1);
const amount = z.int().min(0).optional();

const agent = z.object({
  id: filled,
  title: filled,
  prompt: filled,
  model: z.string().optional(),
  reasoningEffort: z.enum(["minimal", "low", "medium", "high", "xhigh"]).optional(),
  sandbox: z.enum(["read-only", "workspace-write", "danger-full-access"]).default("read-only"),
  contextFrom: z
    .object({
      phaseIds: z.array(filled).min(1),
      verdicts: z.array(z.enum(VERDICTS)).optional(),
      mode: z.enum(["all", "by-index", "round-robin"]).default("all"),
      maxFindings: z.int().min(1).optional(),
    })
    .optional(),
  expectedTokens: amount,
  expectedTools: amount,
  durationMs: amount,
});

const definition = z.object({
  name: filled,
  description: filled,
  version: filled.default("1"),
  maxConcurrency: z.int().min(1).max(64).default(16),
  maxAgents: z.int().min(1).max(2000).default(1000),
  phases: z.array(z.object({ id: filled, title: filled, agents: z.array(agent).default([]) })).min(1),
});

export type CwfDefinition = z.output<typeof definition>;
export type AgentDefinition = z.output<typeof agent>;

const ABSENT = "require, process, Buffer, global, __filename, __dirname";

/** Runs the file, in an isolate of its own, for what it last passes to `workflow()`. */
async function evaluate(source: Source, program: Program, read: Read | undefined): Promise<string | undefined> {
  const edits = editable(source);
  for (const node of program.body) {
    if (node.type === "ExportDefaultDeclaration") rewriteDefault(edits, node, "void");
    else if (/^(Import|Export)/.test(node.type))
      throw SourceError.at(source, node, "a Codex Workflows file can import nothing, and export only workflow({…})");
  }
  const compiled = compile(
    source,
    edits
      .prepend(`"use strict"; (function ({ Date, Math, workflow, module, exports, ${ABSENT} }) { (() => {`)
      .append("\n})(); })(__globals);"),
  );

  const isolate = await Isolate.create({ memoryBytes: 256 * MB, sliceMs: DEFAULT_SLICE_MS });
  let given: string | undefined;
  let count = 0;
  isolate.expose("__lend", answerBuiltin);
  isolate.expose("__take", (text) => {
    given = text;
    return undefined;
  });
  isolate.expose("__read", (what) => {
    const live = what === "clock" ? Date.now : Math.random;
    return `${read ? read(what as Reading, `definition ${count++}`) : live()}`;
  });
  try {
    isolate.evaluate(
      `(${installBuiltins})(globalThis);
      const __globals = {
        ...(${recordedGlobals})((what) => Number(__read(what))),
        workflow: (value) => (__take(JSON.stringify(value) ?? "null"), value),
        module: ${/\bmodule\s*\.\s*exports\s*=/.test(source.text) ? "{}" : "undefined"},
      };`,
      "<prelude>",
    );
    isolate.evaluate(compiled.code, source.file);
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    const [{ line, column } = { line: 1, column: 1 }] = userFrames(error.frames, [compiled]);
    throw new SourceError(source.file, line, column, error.message);
  }
  return given;
}

/** `place` is where the file calls `workflow()`: the definition is computed, so its parts have no place of their own. */
export async function readDefinition(
  source: Source,
  program: Program,
  place: number,
  read?: Read,
): Promise<CwfDefinition> {
  const wrong = (reason: string): SourceError => SourceError.at(source, place, reason);
  const text = await evaluate(source, program, read);
  if (text === undefined) throw wrong("a Codex Workflows file must call workflow({ name, description, phases })");
  const { data, error } = definition.safeParse(JSON.parse(text));
  if (error) {
    const problems = error.issues.map(({ path, message }) => `${toDotPath(path) || "the definition"}: ${message}`);
    throw wrong(problems.slice(0, 20).join("\n"));
  }

  const ids = new Set<string>();
  const earlier = new Set<string>();
  for (const phase of data.phases) {
    if (earlier.has(phase.id)) throw wrong(`two phases have the id "${phase.id}"`);
    for (const { id, contextFrom } of phase.agents) {
      const name = `${phase.id}:${id}`;
      if (ids.has(name)) throw wrong(`two agents have the id "${name}"`);
      ids.add(name);
      const unknown = contextFrom?.phaseIds.find((one) => !earlier.has(one));
      if (unknown) throw wrong(`the contextFrom of ${name} names "${unknown}", which is not an earlier phase`);
    }
    earlier.add(phase.id);
  }
  if (ids.size > data.maxAgents) throw wrong(`it declares ${ids.size} agents, and maxAgents is ${data.maxAgents}`);
  return data;
}
