import * as z from "zod";
import type { Question, RunHeader } from "../../journal/events.js";
import { CallFailure, RunFault } from "../../journal/faults.js";
import type { MockReply } from "../../providers/provider.js";
import { writeFiles } from "../../support/files.js";
import type { Json, JsonObject } from "../../support/json.js";
import { isObject } from "../../support/json.js";
import { clip, oneLine } from "../../support/text.js";
import type { Turn } from "../answers.js";
import type { CallContext } from "../call.js";
import type { RunContext } from "../context.js";
import type { AnswerSheet } from "./answer-sheet.js";
import type { CallKind } from "./kind.js";

const sheets = new WeakMap<RunHeader, Promise<AnswerSheet>>();

function sheetOf({ header, options: { answers } }: RunContext): Promise<AnswerSheet> | undefined {
  if (answers && !sheets.has(header))
    sheets.set(
      header,
      import("./answer-sheet.js").then(({ AnswerSheet }) => new AnswerSheet(answers)),
    );
  return sheets.get(header);
}

export async function warnOfUnusedAnswers(run: RunContext): Promise<void> {
  (await sheetOf(run))?.complaints().forEach(run.warn);
}

const misfit = (label: string, expected: string): RunFault =>
  new RunFault("usage", `the reply for "${label}" must be ${expected}`);

const shellReply = z.strictObject({
  exitCode: z.int().default(0),
  stdout: z.string().default(""),
  stderr: z.string().default(""),
});

/** For the kinds whose result is more than the reply itself. */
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
function withMockReply(input: JsonObject, { reply, fail, files }: Turn): JsonObject {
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

/** A kind of call as it behaves in a rehearsal: it takes its scripted answer, and waits for no person. */
export function rehearsable(kind: string, prepare: CallKind): CallKind {
  const rehearse: CallKind = async (input, run, place) => {
    const { label } = place;
    const turn = (await sheetOf(run))?.take(label);
    if (kind === "agent") {
      const call = await prepare(turn ? withMockReply(input, turn) : input, run, place);
      if (turn?.files && call.details.permissions === "read-only")
        run.warn(`the answer for "${label}" writes files, which a real agent could not: the call is read-only`);
      return call;
    }
    const call = await prepare(input, run, place);
    const perform = async (context: CallContext): Promise<Json> => {
      if (turn?.files) {
        context.facts.wrote = true;
        writeFiles(await context.cwd(), turn.files);
      }
      if (turn?.fail !== undefined) throw new CallFailure("crash", turn.fail);
      const reply = turn?.reply;
      if (reply === undefined || kind === "approve")
        return call.run({ ...context, ask: async (question) => choiceOf(question, reply, label, run) });
      const result = RESULTS[kind]?.(reply, input, label) ?? reply;
      if (kind === "shell" && isObject(result)) context.facts.exitCode = Number(result.exitCode);
      return result;
    };
    return { ...call, content: { ...call.content, turn: turn as JsonObject | undefined }, run: perform };
  };
  return (input, run, place) => (run.options.mock ? rehearse : prepare)(input, run, place);
}
