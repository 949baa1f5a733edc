import { didYouMean, UserError } from "../support/index.js";

/** The choice that a person means, in any letter case. */
export function choiceFor(choices: string[], answer: string): string {
  const choice =
    choices.find((one) => one === answer) ?? choices.find((one) => one.toLowerCase() === answer.trim().toLowerCase());
  if (choice !== undefined) return choice;
  throw new UserError(`"${answer}" is not one of: ${choices.join(", ")}.${didYouMean(answer, choices)}`);
}
