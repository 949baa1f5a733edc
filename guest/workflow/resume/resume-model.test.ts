// Random scripts, edits, failures and kills, run by the real engine on a real repository, against a simple model.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { runEngine } from "../../start/engine.js";
import { machineHost } from "../hosts/machine-host.js";

const FILES = ["a", "b"];
const file = fc.constantFrom(...FILES);
const call = fc.record({ does: fc.constantFrom("read", "read", "write", "think"), file, hasInputs: fc.boolean() });
const place = fc.nat(9);
const round = fc.record({
  edit: fc.option(fc.record({ how: fc.constantFrom("insert", "delete", "swap"), at: place, call })),
  byHand: fc.option(file, { freq: 2 }),
  trouble: fc.option(fc.record({ how: fc.constantFrom("fail", "kill"), at: place }), { freq: 2 }),
});

/** The rules of `docs/resume.md` for a script with no fan-out, by one clock. */
class Model {
  files = { a: "start", b: "start" };
  records = new Map();
  byHand = [];
  now = 0;
  lastChange = 0;

  edit(name, text) {
    this.files[name] = text;
    this.byHand.push({ name, at: ++this.now, lastChange: this.lastChange });
  }

  holds(one, record, lastWrite) {
    const isHistory = ({ lastChange }) => record.changed || record.at < lastChange;
    const looksAt = (name) => one.does !== "think" && (!one.hasInputs || name === one.file);
    return (
      record.at > lastWrite &&
      !this.byHand.some((edit) => edit.at > record.at && looksAt(edit.name) && !isHistory(edit))
    );
  }

  /** The calls that are launched, and the answers if the run completes. */
  run(script, troubled) {
    const launched = [];
    let lastWrite = 0;
    for (const one of script) {
      const before = this.records.get(one.id);
      if (!before || !this.holds(one, before, lastWrite)) {
        launched.push(one.id);
        if (one === troubled) return { launched };
        const at = ++this.now;
        const changed = one.does === "write" && this.files[one.file] !== one.id;
        if (changed) [this.files[one.file], this.lastChange] = [one.id, at];
        const wroteAt = one.does !== "write" ? 0 : before && !changed ? before.wroteAt : at;
        this.records.set(one.id, { at, changed, wroteAt, value: one.does === "read" ? this.files[one.file] : "done" });
      }
      lastWrite = Math.max(lastWrite, this.records.get(one.id).wroteAt);
    }
    return { launched, result: script.map(({ id }) => this.records.get(id).value) };
  }
}

async function runOnce(base, script, troubled, how, generation) {
  const launched = [];
  const stop = new AbortController();
  const workspace = join(base, "repository");
  const machine = machineHost();
  const executor = {
    ...machine.executor,
    lacksProgram: () => false,
    async runAgent({ prompt }, { onActivity }) {
      const one = script.find(({ id }) => id === prompt);
      launched.push(prompt);
      if (one === troubled && how === "kill") stop.abort("killed");
      if (one === troubled) return { failure: { code: "crash", message: "failed" } };
      if (one.does !== "think") onActivity({ kind: "tool", text: one.does });
      if (one.does === "write") writeFileSync(join(workspace, one.file), one.id);
      return { text: one.does === "read" ? readFileSync(join(workspace, one.file), "utf8") : "done" };
    },
  };
  const calls = script.map(
    ({ id, does, file: name, hasInputs }) =>
      `await agent("${id}", ${JSON.stringify({ permissions: does === "write" ? "full" : "read-only", inputs: hasInputs ? [name] : undefined })})`,
  );
  const source = `export const meta = { name: "model", description: "Random" }; return [${calls}];`;
  const resume = generation > 0 ? { runId: "run0" } : undefined;
  const request = { runId: `run${generation}`, source, workspace, stateRoot: join(base, "home"), options: {}, resume };
  const { run, runDir } = await runEngine(request, { host: { ...machine, executor }, signal: stop.signal });
  if (stop.signal.aborted) {
    const journal = join(runDir, "journal.jsonl");
    writeFileSync(journal, readFileSync(journal, "utf8").replace(/.*"call_skipped"[\s\S]*/, ""));
  }
  return { launched, result: run.result?.json };
}

test("a resume launches just what the model does, and gives its answers", async () => {
  const scenario = fc.asyncProperty(
    fc.array(call, { minLength: 3, maxLength: 6 }),
    fc.array(round, { minLength: 3, maxLength: 5 }),
    async (first, rounds) => {
      const base = mkdtempSync(join(tmpdir(), "ac-model-"));
      vi.stubEnv("AGENT_COMPOSE_HOME", join(base, "home"));
      mkdirSync(join(base, "repository"));
      const start =
        "git init -q; printf start | tee a > b; git add -A; git -c user.name=t -c user.email=t@example.invalid commit -qm start";
      execFileSync("sh", ["-c", start], { cwd: join(base, "repository"), env: { PATH: process.env.PATH } });
      const model = new Model();
      let count = 0;
      const named = (one) => ({ ...one, id: `call ${++count}` });
      const script = first.map(named);
      let wasKilledWriting = false;
      try {
        for (const [generation, { edit, byHand, trouble }] of rounds.entries()) {
          const at = (edit?.at ?? 0) % script.length;
          if (edit?.how === "insert") script.splice(at, 0, named(edit.call));
          if (edit?.how === "delete" && script.length > 1) script.splice(at, 1);
          if (edit?.how === "swap") script.push(...script.splice(at, 1));
          if (byHand && generation > 0) {
            writeFileSync(join(base, "repository", byHand), `by hand ${generation}`);
            if (wasKilledWriting) [model.files[byHand], model.lastChange] = [`by hand ${generation}`, ++model.now];
            else model.edit(byHand, `by hand ${generation}`);
          }
          const troubled = trouble && script[trouble.at % script.length];
          const expected = model.run(script, troubled);
          expect(await runOnce(base, script, troubled, trouble?.how, generation)).toEqual(expected);
          wasKilledWriting = !expected.result && trouble.how === "kill" && troubled.does === "write";
        }
      } finally {
        vi.unstubAllEnvs();
        rmSync(base, { recursive: true, force: true });
      }
    },
  );
  await fc.assert(scenario, { seed: 13, numRuns: Number(process.env.MODEL_RUNS ?? 20), endOnFailure: true });
});
