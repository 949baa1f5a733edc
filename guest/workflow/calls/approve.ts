import * as z from "zod";
import { CallFailure } from "../../journal/faults.js";
import { cutText, type Json, type Secrets } from "../../support/index.js";
import type { CallKind } from "./kind.js";
import { decodeOption, decodeOptions, milliseconds } from "./options.js";

const MAX_QUESTION_BYTES = 65_536;
const MAX_CHOICES = 100;

const OPTIONS = {
  choices: z
    .array(z.string().max(1000).regex(/\S/))
    .min(1)
    .max(MAX_CHOICES)
    .describe(`a list of 1 to ${MAX_CHOICES} texts`),
  default: z.unknown(),
  timeoutMs: milliseconds,
};

/** Two that differ only in a secret are told apart by their number. */
function maskedChoices(choices: string[], secrets: Secrets): string[] {
  const masked = choices.map((choice) => secrets.maskClipped(choice));
  const isAmbiguous = (one: string): boolean => masked.indexOf(one) !== masked.lastIndexOf(one);
  return masked.map((one, at) => (one !== choices[at] && isAmbiguous(one) ? `${one} (${at + 1})` : one));
}

/** With no `choices` the answer is a boolean, since the text "no" would pass an `if`. */
export const prepareApprove: CallKind = async (input, { header, host, warn, recorder }) => {
  const given = decodeOptions("approve", OPTIONS, input.options, warn);
  // A person sees and sends back a choice as it is masked, and the script gets the true one.
  const choices = given.choices ? maskedChoices(given.choices, recorder.secrets) : ["yes", "no"];
  const values: (string | boolean)[] = given.choices ?? [true, false];
  const fallback = decodeOption(
    "approve",
    "default",
    z.literal(values).describe(`one of ${JSON.stringify(values)}`),
    given.default,
  );
  const valueFor = (choice: string): Json => values[choices.indexOf(choice)] ?? null;

  const prompt = String(input.question);
  const question = {
    text: cutText(recorder.secrets.mask(prompt), MAX_QUESTION_BYTES, "The script asked more than is shown."),
    choices,
    default: fallback === undefined ? fallback : choices[values.indexOf(fallback)],
  };
  // Whatever runs in a sandbox can write the journal, so an answer in it counts only if the daemon gave it.
  const genuine = header.resumedFrom ? await host.genuineAnswers(header.runId, question) : undefined;
  return {
    prompt,
    content: { values },
    details: {},
    writes: false,
    dependsOn: { kind: "position" },
    isGenuine: (value, origin) =>
      genuine?.some(
        ({ runId, call, answer }) => runId === origin.runId && call === origin.index && valueFor(answer) === value,
      ) ?? true,
    async run(context) {
      const answer = (await context.ask(question, given.timeoutMs)) ?? question.default;
      if (answer === undefined) throw new CallFailure("timeout", `nobody answered within ${given.timeoutMs} ms`);
      return { value: valueFor(answer) };
    },
  };
};
