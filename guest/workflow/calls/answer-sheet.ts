import picomatch from "picomatch";
import { didYouMean } from "../../support/suggest.js";
import type { Answer, ScriptedReply } from "../answers.js";
import { labelOfAllItems } from "./default-labels.js";

/** A label is no path, so `*` must not stop at a slash, and its brackets are its own. */
const flattened = (text: string): string => text.replaceAll("/", "\uE000");

function matcherOf(glob: string): (label: string) => boolean {
  const matches = picomatch(flattened(glob).replace(/[()|+"]/g, "\\$&"), { dot: true, nonegate: true });
  return (label) => [label, labelOfAllItems(label)].some((one) => one === glob || matches(flattened(one)));
}

/** Hands out a rehearsal's answers, in the order in which the script asks. */
export class AnswerSheet {
  private readonly entries: { answer: Answer; matches(label: string): boolean; used: number }[];
  private readonly labels = new Set<string>();

  constructor(answers: Answer[]) {
    this.entries = answers.map((answer) => ({ answer, matches: matcherOf(answer.label), used: 0 }));
  }

  take(label: string): ScriptedReply | undefined {
    this.labels.add(label);
    const entry = this.entries.find(({ answer, matches, used }) => used < (answer.times ?? Infinity) && matches(label));
    if (!entry) return undefined;
    const { reply, replies, fail, decline, files } = entry.answer;
    const position = entry.used++;
    return { reply: replies ? replies[Math.min(position, replies.length - 1)] : reply, fail, decline, files };
  }

  complaints(): string[] {
    return this.entries.flatMap(({ answer: { label }, matches, used }) => {
      if (used > 0) return [];
      const hint = [...this.labels].some(matches)
        ? " An earlier entry took its calls."
        : didYouMean(label, this.labels);
      return `the answer for "${label}" matched no call.${hint}`;
    });
  }
}
