import { didYouMean, sha256, UserError } from "../support/index.js";
import type { Question, QuestionOutcome } from "./events.js";

/** The id of a question that an engine holds. The daemon numbers its own. */
export const idOfQuestion = ({ text, detail, choices }: Question): string =>
  sha256(JSON.stringify([text, detail, choices]));

export function checkShown(id: string, shown: string = id): void {
  if (shown !== id) throw new UserError("nothing was answered: the call now asks something else than was shown");
}

export function outcomeText({ answer, answeredBy }: QuestionOutcome): string {
  if (answeredBy !== undefined) return `${answeredBy} answered: ${answer}`;
  return `Nobody answered in time${answer === undefined ? "" : `, so its default was taken: ${answer}`}`;
}

/** The choice that a person means, in any letter case. */
export function choiceFor(choices: string[], answer: string): string {
  const choice =
    choices.find((one) => one === answer) ?? choices.find((one) => one.toLowerCase() === answer.trim().toLowerCase());
  if (choice !== undefined) return choice;
  throw new UserError(`"${answer}" is not one of: ${choices.join(", ")}.${didYouMean(answer, choices)}`);
}
