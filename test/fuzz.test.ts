import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "acorn";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { runDetail } from "../cli/runs/json.js";
import { markdownReport } from "../cli/views/text/report.js";
import { eventLine, summaryLines } from "../cli/views/text/run-text.js";
import { readScript } from "../guest/dialects/read-script.js";
import { parseSource } from "../guest/isolate/source.js";
import { editable, keepScopes } from "../guest/isolate/transform.js";
import { outcomeOf } from "../guest/journal/outcome.js";
import { JournalReader } from "../guest/journal/reader.js";
import { providerEvents } from "../guest/providers/events.js";
import { ADAPTERS } from "../guest/providers/registry.js";
import { UserError } from "../guest/support/errors.js";
import { recordsOf } from "../guest/workflow/resume/records.js";
import { ROOT } from "./rigs/world.js";

// For a longer search: FUZZ_SEED=2 FUZZ_RUNS=50000 npx vitest run test/fuzz
const runs = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 400) };
const scratch = mkdtempSync(join(tmpdir(), "ac-fuzz-"));
afterAll(() => rmSync(scratch, { recursive: true }));
const linesOf = (path) =>
  readFileSync(join(ROOT, "test/fixtures", path), "utf8")
    .trim()
    .split("\n");

/** Bad input may be refused, but only in words. */
async function refusedOr(work) {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
  }
}

const { statement } = fc.letrec((tie) => {
  const form = (...parts) =>
    fc
      .tuple(...parts.map((part) => (part.startsWith("$") ? tie(part.slice(1)) : fc.constant(part))))
      .map((all) => all.join(""));
  const choice = (...options) => fc.oneof({ maxDepth: 5, depthIdentifier: "all" }, ...options);
  return {
    gap: fc.constantFrom(" ", "\n", "/* 注 */", " // c\n"),
    value: choice(
      fc.nat(9).map((n) => `note(${n})`),
      form("await", "$gap", "$operand"),
      form("await(", "$value", ")"),
      form("$operand", "+", "$operand"),
      form("$operand", " ? ", "$operand", " : ", "$operand"),
      form("`${", "$value", "}`"),
      form("await (async () => ", "$value", ")()"),
      form("await (async () => {", "$statement", "})()"),
      form("await Promise.reject(", "$value", ")"),
      form("new (await Array)(", "$value", ", 1).length"),
      form("(await (async function* () { note(yield ", "$value", "); })().next()).value"),
    ),
    operand: choice(
      fc.nat(9).map((n) => `note(${n})`),
      form("(", "$value", ")"),
      form("await ", "$operand"),
    ),
    statement: choice(
      form("note(", "$value", ");"),
      form("note(0)\nawait ", "$operand", "\n"),
      form("$statement", "$statement"),
      form("if (", "$value", ") {", "$statement", "} else for await (const x of [1]) note(x);"),
      form("for await (const x of [", "$value", ", 2]) note(await x)\n"),
      form("for await (const x of await [1, 2]) for await (const y of [x]) await note(y)\n"),
      form("await (async () => { up: for await (const x of [1, 2]) { ", "$statement", " continue up } })();"),
      form("try {", "$statement", "} catch (error) { note(await error) } finally {", "$statement", "}"),
      form("for await (const x of (async function* () { yield\nyield await 1\nyield* [2] })()) note(x);"),
    ),
  };
});

test("the transform changes neither what a script does nor its lines", async () => {
  const AsyncFunction = (async () => {}).constructor;
  const hooks = {
    suspend: (awaited) =>
      Promise.resolve(awaited).then(
        (value) => ({ value }),
        (value) => ({ value, failed: true }),
      ),
    resume({ value, failed }) {
      if (failed) throw value;
      return value;
    },
    scope: () => 0,
    restore: (_scope, value) => value,
  };
  const traceOf = async (code) => {
    const trace = [];
    const note = (value) => trace.push(value) && value;
    await new AsyncFunction("hooks", "note", code)(hooks, note).catch((error) => trace.push(`threw ${error}`));
    return trace;
  };
  const holds = async (text) => {
    const source = { file: "fuzz.js", text };
    const edits = editable(source);
    keepScopes(edits, parseSource(source, "module"), "hooks");
    expect(edits.toString().split("\n")).toHaveLength(text.split("\n").length);
    expect(await traceOf(edits.toString())).toEqual(await traceOf(text));
  };
  await fc.assert(fc.asyncProperty(statement, holds), runs);
});

test("a damaged workflow file is refused in words, or gives code that parses", async () => {
  const files = readdirSync(join(ROOT, "samples"), { recursive: true }).filter((name) =>
    /workflows\/.*\.(js|ts|json)$/.test(name),
  );
  const pieces = [
    "",
    "await ",
    "export ",
    "export default ",
    "import x from 'y';",
    "{",
    "}",
    "`",
    "\n",
    "return ",
    "...",
    "#!",
    "\u2028",
  ];
  const edit = fc.tuple(fc.nat(), fc.nat(12), fc.constantFrom(...pieces));
  const holds = async (file, edits) => {
    let text = readFileSync(join(ROOT, "samples", file), "utf8");
    for (const [at, length, piece] of edits)
      text = text.slice(0, at % text.length) + piece + text.slice((at % text.length) + length);
    const script = await refusedOr(() => readScript({ file, text }, { roots: [scratch], options: {} }));
    if (script) expect(parse(script.code, { ecmaVersion: 2025 }).body).toHaveLength(1);
  };
  await fc.assert(fc.asyncProperty(fc.constantFrom(...files), fc.array(edit, { maxLength: 3 }), holds), runs);
});

const odd = fc.oneof(
  fc.constantFrom(undefined, null, -1, 0.5, 1e300, "", "__proto__", "7", [], {}, [null], true),
  fc.jsonValue({ maxDepth: 2 }),
);
const damage = fc.array(fc.tuple(fc.nat(), fc.nat(), odd), { minLength: 1, maxLength: 4 });

/** Puts each odd value in the place of some part of some line. */
function damaged(lines, edits) {
  const values = lines.map((line) => JSON.parse(line));
  const places = (value) =>
    Object.entries(value).flatMap(([key, child]) => [
      [value, key],
      ...(child && typeof child === "object" ? places(child) : []),
    ]);
  for (const [line, part, value] of edits) {
    const all = places(values[line % values.length]);
    const [owner, key] = all[part % all.length] ?? [{}, ""];
    owner[key] = structuredClone(value);
  }
  return values.map((value) => JSON.stringify(value));
}

test.each(["first", "second"])(
  "the damaged journal %s is refused in words, or every view can show it",
  async (runId) => {
    const dir = join(scratch, runId);
    cpSync(join(ROOT, "test/fixtures/homes/1/home/workflows/runs", runId), dir, { recursive: true });
    const lines = linesOf(`homes/1/home/workflows/runs/${runId}/journal.jsonl`);
    const holds = async (edits) => {
      writeFileSync(join(dir, "journal.jsonl"), `${damaged(lines, edits).join("\n")}\n`);
      await refusedOr(() => {
        const reader = new JournalReader(dir);
        const run = reader.read((event) => eventLine(event, reader.run));
        const views = [summaryLines(runId, run), runDetail({ runId, dir }, run), markdownReport({ runId, dir }, run)];
        expect([...views, outcomeOf(runId, dir, run, [], ""), recordsOf(run)]).not.toContain(undefined);
      });
    };
    await fc.assert(fc.asyncProperty(damage, holds), { ...runs, examples: [[[[0, 1, 1e300]]]] });
  },
);

// The streams were recorded from the real programs, on the scripted model.
test.each(readdirSync(join(ROOT, "test/fixtures/streams")))(
  "a damaged %s gives only what a journal can hold",
  (file) => {
    const provider = file.replace(".jsonl", "");
    const lines = linesOf(`streams/${file}`);
    const request = {
      provider,
      prompt: "p",
      systemPrompt: "",
      model: "m",
      permissions: "full",
      cwd: scratch,
      dir: scratch,
    };
    const surroundings = {
      env: { HOME: scratch },
      mcpServers: {},
      services: {},
      metered: [],
      fileAt() {},
      file: (name) => join(scratch, name),
      sessionDir: () => scratch,
      warn() {},
    };
    const eventsOf = (given) => {
      const plan = ADAPTERS[provider].plan(request, surroundings);
      return [
        ...given.flatMap((line) => providerEvents(() => plan.read(line))),
        ...providerEvents(() => plan.finish?.(0) ?? []),
      ];
    };
    expect(eventsOf(lines).map(({ type }) => type)).toEqual(expect.arrayContaining(["activity", "failure"]));
    const holds = (edits) => {
      for (const { type, id, text, activity, failure, usage = {} } of eventsOf(damaged(lines, edits))) {
        const said = { session: id, text, activity: activity?.text, failure: failure?.message };
        if (type in said) expect(said[type]).toBeTypeOf("string");
        for (const count of Object.values(usage)) expect(Number.isSafeInteger(count) && count >= 0).toBe(true);
      }
    };
    fc.assert(fc.property(damage, holds), runs);
  },
);
