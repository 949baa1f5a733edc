/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { OpenQuestion, QuestionReply } from "../shapes.js";
import { pathOf } from "./address.js";
import { Diff } from "./diff.js";
import { Action, Checks, Problem, RunLink } from "./parts.js";
import { type Ask, may, useDraft, usePoll, useSending } from "./server.js";

type Kept = OpenQuestion & { isOpen: boolean };

/** Every question that a list has shown, in the order in which they came. */
const shown = new Map<string, Map<string, OpenQuestion>>();

/** A question that is closed keeps its place, or the next would move under the pointer. */
function withClosed(list: string, open: OpenQuestion[]): Kept[] {
  const all = shown.get(list) ?? new Map<string, OpenQuestion>();
  shown.set(list, all);
  for (const one of open) all.set(one.key, { ...one, checks: one.checks ?? all.get(one.key)?.checks });
  const keys = new Set(open.map(({ key }) => key));
  return [...all.values()].map((one) => ({ ...one, isOpen: keys.has(one.key) }));
}

export const forgetClosed = (list: string): boolean => shown.delete(list);

/** Sends answers, each tied to the question that was shown. */
function useAnswering() {
  const sending = useSending();
  const answer = (questions: Kept[], choice: string, words?: string): Promise<void> =>
    sending.send<{ refusals: string[] }>(
      "answers",
      questions.map(({ runId, call, id }) => ({ runId, call, shown: id, answer: choice, words })),
      ({ refusals }) => {
        if (refusals.length > 0) throw new Error(refusals.join("\n"));
        return "";
      },
    );
  return { sending, answer };
}

function Question({ question }: { question: Kept }): VNode {
  const { id, key, runId, call, text, choices, hasDetail, checks, isOpen } = question;
  const [words, setWords] = useDraft(`words for ${key}`);
  const { sending, answer } = useAnswering();
  const read = async (ask: Ask, last?: QuestionReply): Promise<QuestionReply | null> =>
    last?.closing || (isOpen && (last || !hasDetail))
      ? null
      : ask(pathOf("runs", runId, "calls", String(call), "questions", id));
  const { value, error } = usePoll(read, 1500, [isOpen]);
  return (
    <div class={`banner question ${isOpen ? "waiting" : "skipped"}`}>
      <span>{text}</span>
      {checks && <Checks {...{ runId, checks }} />}
      {hasDetail && may("approver") && (
        <label>
          With a no, what should change?
          <textarea
            rows={2}
            value={words}
            disabled={!isOpen}
            onInput={(event) => setWords(event.currentTarget.value)}
          />
        </label>
      )}
      <div class="controls">
        {isOpen && (!hasDetail || value?.detail)
          ? choices.map((choice) => (
              <Action key={choice} title={choice} sending={sending} act={() => answer([question], choice, words)} />
            ))
          : (error ?? <strong>{value?.closing}</strong>)}
      </div>
      <Problem text={sending.error} />
      {value?.detail && <Diff text={value.detail} />}
    </div>
  );
}

export function Questions({ list, open }: { list: string; open: OpenQuestion[] }): VNode {
  return (
    <div class="questions">
      {withClosed(list, open).map((question) => (
        <Question key={question.key} question={question} />
      ))}
    </div>
  );
}

function Batch({ questions }: { questions: Kept[] }): VNode {
  const [keys, setKeys] = useState<string[]>([]);
  const { sending, answer } = useAnswering();
  const canSelect = ({ isOpen, choices }: Kept): boolean => isOpen && choices.join() === "yes,no" && may("approver");
  const selectable = questions.filter(canSelect);
  const selected = selectable.filter(({ key }) => keys.includes(key));
  const box = (some: Kept[], name: string): VNode => (
    <label>
      <input
        type="checkbox"
        disabled={some.length === 0}
        checked={some.length > 0 && some.every((one) => selected.includes(one))}
        onChange={({ currentTarget }) => {
          const others = selected.filter((one) => !some.includes(one));
          setKeys([...others, ...(currentTarget.checked ? some : [])].map(({ key }) => key));
        }}
      />{" "}
      {name}
    </label>
  );
  const title = `${questions.length} ${questions.length === 1 ? "question" : "questions"} of one job for each repository`;
  return (
    <section aria-label={title} class="batch">
      <div class="controls">
        <h3>{title}</h3>
        {box(selectable, "Select all")}
        {selected.length > 0 && (
          <Action
            title={`Approve ${selected.length} selected`}
            warning={`Answer yes to ${selected.map(({ where }) => where).join(", ")}?`}
            sending={sending}
            act={() => answer(selected, "yes")}
          />
        )}
      </div>
      <Problem text={sending.error} />
      {questions.map((question) => (
        <div key={question.key}>
          <p>
            {box([question].filter(canSelect), question.where)} <RunLink runId={question.runId} />
          </p>
          <Question question={question} />
        </div>
      ))}
    </section>
  );
}

/** The questions of all runs. Those of one run stand together, and so do those of one invoke. */
export function AllQuestions({ open }: { open: OpenQuestion[] }): VNode {
  const all = withClosed("home", open);
  const firsts = [...new Map(all.map((one) => [one.group, one])).values()];
  return (
    <>
      {all.length > 0 && <h2>Questions</h2>}
      {firsts.map(({ group, isOfBatch, runId, name, where }) => {
        const questions = all.filter((one) => one.group === group);
        if (isOfBatch) return <Batch key={group} questions={questions} />;
        return (
          <section key={group} aria-label={`Questions of ${runId}`}>
            <h3>
              <RunLink runId={runId}>{name}</RunLink> <small>{where}</small>
            </h3>
            {questions.map((question) => (
              <Question key={question.key} question={question} />
            ))}
          </section>
        );
      })}
    </>
  );
}
