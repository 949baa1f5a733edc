import { CallFailure } from "../../journal/faults.js";
import { askDaemon, hasDaemon } from "../../support/index.js";
import type { Json } from "../../support/json.js";
import { clip } from "../../support/text.js";
import type { CallKind } from "./kind.js";
import { CallOptions } from "./options.js";

/** An answer that the daemon gave to a call. */
export type HeldAnswer = { runId: string; call: number; answer: string };

const MAX_QUESTION_LENGTH = 65_536;
const MAX_CHOICES = 100;

const isChoice = (value: Json): boolean => typeof value === "string" && value.trim() !== "" && value.length <= 1000;
const areChoices = (value: Json): boolean =>
  Array.isArray(value) && value.length > 0 && value.length <= MAX_CHOICES && value.every(isChoice);

/** With no `choices` the answer is a boolean, since the text "no" would pass an `if`. */
export const prepareApprove: CallKind = async (input, run) => {
  const given = new CallOptions("approve", input.options);
  const own = given.read<string[]>("choices", `a list of 1 to ${MAX_CHOICES} texts`, areChoices);
  const choices = own ?? ["yes", "no"];
  const values: Json[] = own ?? [true, false];
  const fallback = given.read<Json>("default", `one of ${JSON.stringify(values)}`, (value) => values.includes(value));
  const timeoutMs = given.duration("timeoutMs");
  given.reportUnknown(run.warn);

  const prompt = String(input.question);
  const question = {
    text: clip(prompt, MAX_QUESTION_LENGTH),
    choices,
    default: choices[values.indexOf(fallback ?? null)],
  };
  // Whatever runs in the sandbox can write the journal, so an answer in it counts only if the daemon gave it.
  const { runId, resumedFrom } = run.header;
  const held =
    resumedFrom && hasDaemon() ? ((await askDaemon("answers", { runId }, question)) as HeldAnswer[]) : undefined;
  return {
    prompt,
    vouches: (value, origin) =>
      held?.some(
        ({ runId, call, answer }) =>
          runId === origin.runId && call === origin.index && values[choices.indexOf(answer)] === value,
      ) ?? true,
    content: { values },
    details: {},
    writes: false,
    basis: "place",
    async run(context) {
      const answer = (await context.ask(question, timeoutMs)) ?? question.default;
      if (answer === undefined) throw new CallFailure("timeout", `nobody answered within ${timeoutMs} ms`);
      return values[choices.indexOf(answer)] ?? null;
    },
  };
};
