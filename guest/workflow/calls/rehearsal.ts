import { lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import type { Question } from "../../journal/events.js";
import { CallFailure, RunFault } from "../../journal/faults.js";
import type { MockReply } from "../../providers/provider.js";
import { writeFiles } from "../../support/files.js";
import type { Json, JsonObject } from "../../support/json.js";
import { isObject } from "../../support/json.js";
import { clip, oneLine } from "../../support/text.js";
import type { ScriptedReply } from "../answers.js";
import type { CallContext, Reply } from "../call.js";
import type { RunContext } from "../context.js";
import { Declined } from "../hosts/outgoing.js";
import type { CallKind } from "./kind.js";

const misfit = (label: string, expected: string): RunFault =>
  new RunFault("usage", `the reply for "${label}" must be ${expected}`);

const shellReply = z.strictObject({
  exitCode: z.int().default(0),
  stdout: z.string().default(""),
  stderr: z.string().default(""),
});

/** These kinds have a result that is more than the scripted reply. */
const RESULTS: Record<string, (reply: Json, input: JsonObject, label: string) => Json> = {
  shell(reply, { options }, label) {
    const { data } = shellReply.safeParse(typeof reply === "string" ? { stdout: reply } : reply);
    if (!data) throw misfit(label, "text, or a map of exitCode, stdout and stderr");
    const { exitCode } = data;
    const output = data.stdout + data.stderr;
    if (exitCode !== 0 && isObject(options) && options.rejectOnFailure)
      throw new CallFailure("exit", `the command exited with code ${exitCode}: ${output.trim()}`);
    return { ...data, output, success: exitCode === 0 };
  },
  tool(value) {
    const now = new Date().toISOString();
    return { value, startedAt: now, finishedAt: now, durationMs: 0 };
  },
};

/** The agent's usual path takes it from here, so that schemas, retries and checkouts work as in a real run. */
function withMockReply(input: JsonObject, { reply, fail, files }: ScriptedReply): JsonObject {
  const traits = isObject(input.traits) ? input.traits : {};
  const schema = traits.replySchema ?? (isObject(input.options) ? input.options.schema : undefined);
  const isText = typeof reply === "string" && !(isObject(schema) && [schema.type].flat().includes("string"));
  const mockReply: MockReply = {
    text: isText ? reply : JSON.stringify(reply),
    failure: fail === undefined ? fail : { code: "crash", message: fail },
    files,
  };
  return { ...input, traits: { ...traits, mockReply: mockReply as JsonObject } };
}

function choiceOf(
  { text, choices, default: usual }: Question,
  reply: Json | undefined,
  label: string,
  run: RunContext,
): string {
  if (reply === undefined) {
    const choice = usual ?? (choices[0] as string);
    run.warn(`a rehearsal waits for nobody, so "${clip(oneLine(text), 200)}" was answered: ${choice}`);
    return choice;
  }
  const wanted = (typeof reply === "boolean" ? (reply ? "yes" : "no") : String(reply)).toLowerCase();
  const choice = choices.find((one) => one === reply) ?? choices.find((one) => one.toLowerCase() === wanted);
  if (choice === undefined) throw misfit(label, `one of ${choices.join(", ")}`);
  return choice;
}

/** In a person's own folder, scripted files are only added. One that is there must hold what some answer writes there. */
function refuseToReplace(
  dir: string,
  { files = {} }: ScriptedReply,
  label: string,
  { options, host }: RunContext,
): void {
  const sandbox = host.sandboxWorkspace(dir);
  if (options.isScratch || (sandbox && !sandbox.source?.isMounted)) return;
  for (const name of Object.keys(files)) {
    const path = join(dir, name);
    const found = lstatSync(path, { throwIfNoEntry: false });
    const scripted = (options.answers ?? []).flatMap((answer) => answer.files?.[name] ?? []);
    if (!found || (found.isFile() && scripted.some((text) => readFileSync(path).equals(Buffer.from(text))))) continue;
    throw new RunFault(
      "usage",
      `the answer for "${label}" would replace ${path}, and a rehearsal replaces no file of yours. Rehearse with "workflow test", which works in a scratch folder`,
    );
  }
}

/** Returns a kind of call as it behaves in a rehearsal: it takes its scripted answer, and waits for no person. */
export function rehearsable(kind: string, prepare: CallKind): CallKind {
  const rehearse: CallKind = async (input, run, labels) => {
    const { label } = labels;
    const turn = (await run.answerSheet())?.take(label);
    if (turn?.decline !== undefined && kind !== "publish")
      throw new RunFault("usage", `the answer for "${label}" declines, and only a publish() can be declined`);
    if (kind === "agent") {
      const call = await prepare(turn ? withMockReply(input, turn) : input, run, labels);
      if (turn?.files && call.details.permissions === "read-only")
        run.warn(`the answer for "${label}" writes files, which a real agent could not: the call is read-only`);
      if (!turn?.files || call.details.isolation) return call;
      const dir = join(run.header.workspace, String((isObject(input.traits) && input.traits.folder) || "."));
      return {
        ...call,
        async run(context) {
          refuseToReplace(dir, turn, label, run);
          return call.run(context);
        },
      };
    }
    const call = await prepare(input, run, labels);
    const perform = async (context: CallContext): Promise<Reply> => {
      if (turn?.files) {
        const dir = await context.workplace.cwd(context);
        if (dir === run.header.workspace) refuseToReplace(dir, turn, label, run);
        context.workplace.touch("write");
        writeFiles(dir, turn.files);
      }
      if (turn?.fail !== undefined) throw new CallFailure("crash", turn.fail);
      if (turn?.decline !== undefined) throw new Declined({ by: "the rehearsal", words: turn.decline });
      const reply = turn?.reply;
      if (reply === undefined || kind === "approve")
        return call.run({ ...context, ask: async (question) => choiceOf(question, reply, label, run) });
      const value = RESULTS[kind]?.(reply, input, label) ?? reply;
      return { value, details: kind === "shell" && isObject(value) ? { exitCode: Number(value.exitCode) } : undefined };
    };
    return { ...call, content: { ...call.content, turn: turn as JsonObject | undefined }, run: perform };
  };
  return (input, run, labels) => (run.options.mock ? rehearse : prepare)(input, run, labels);
}
