import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { html } from "hono/html";
import { secureHeaders } from "hono/secure-headers";
import { MAX_WORDS_LENGTH, takesWords, WORDS_RULE } from "../../../guest/journal/index.js";
import { visible } from "../../../guest/support/index.js";
import { secretsOfProject } from "../../gateway/command-env.js";
import { type LinkedQuestion, questionAt } from "../../notify/links.js";
import type { Services } from "../../projects/services.js";
import type { AskedQuestion } from "../../store/questions.js";
import { diffPartsOf } from "../../support/diff-parts.js";
import { closingText } from "../views.js";

/** Long enough for a weekend. */
const LINK_LIFE_MS = 72 * 3_600_000;
/** In a form, a character takes up to nine bytes. */
const MAX_FORM_BYTES = 1024 + 9 * MAX_WORDS_LENGTH;

type Html = ReturnType<typeof html>;

const page = (title: string, content: Html | string): Html => html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><meta name="robots" content="noindex">
<title>${title}</title>
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui }
main { max-width: 60rem; margin: auto }
h1 { font-size: 1.25rem }
h1, p, pre, summary { white-space: pre-wrap; overflow-wrap: anywhere }
pre { border: 1px solid gray; padding: 0.5rem; font-size: 0.8rem }
summary { padding: 0.5rem 0; cursor: pointer }
.added { background: light-dark(#dcf5e3, #12301d) }
.removed { background: light-dark(#fde4e2, #3a1a1a) }
form { position: sticky; bottom: 0; padding-top: 0.5rem; border-top: 1px solid gray; background: Canvas }
textarea { font: inherit; display: block; box-sizing: border-box; width: 100%; margin-bottom: 0.5rem }
button { font: inherit; padding: 0.5rem 1.5rem; margin: 0 0.5rem 0.5rem 0 }
</style>
</head>
<body><main><h1>${title}</h1>${content}</main></body>
</html>`;

/** All files but an only one start folded, so that a phone shows the whole list. */
function diffHtml(detail: string): Html[] {
  const parts = diffPartsOf(visible(detail));
  const isAlone = parts.filter((part) => typeof part !== "string").length === 1;
  return parts.map((part) => {
    if (typeof part === "string") return html`<pre>${part}</pre>`;
    const lines = part.lines.map(({ text, look }) =>
      look ? html`<span class="${look}">${text}</span>\n` : `${text}\n`,
    );
    return html`<details ${isAlone && part.startsOpen && "open"}><summary><code>${part.name}</code> ${part.summary}</summary><pre>${lines}</pre></details>`;
  });
}

/** The page behind a message's link. Chat services open links themselves, so only a POST changes anything. */
export function answerRoutes({ store, jobs, disk }: Services): Hono {
  const questionOf = (context: Context): LinkedQuestion | undefined => {
    const question = questionAt(store, context.req.param("link") ?? "");
    return question && Date.now() - question.asked_at < LINK_LIFE_MS ? question : undefined;
  };
  const choicesOf = ({ project, choices }: AskedQuestion): string[] =>
    secretsOfProject(store.projects.known(project)).maskValue(JSON.parse(choices));
  const closed = (question: AskedQuestion, title: string): Html => {
    const closing = closingText(question, secretsOfProject(store.projects.known(question.project)));
    return page(title, html`<p>${visible(question.text)}</p><p><strong>${visible(closing ?? "")}</strong></p>`);
  };
  const spent = (context: Context, question?: AskedQuestion): Response | Promise<Response> => {
    const advice = html`<p>It is wrong, or has expired. To see the open questions: <code>agent-compose workflow questions</code></p>`;
    return context.html(
      question ? closed(question, "This question is closed") : page("This link no longer works", advice),
      410,
    );
  };
  const contentSecurityPolicy = {
    defaultSrc: ["'none'"],
    styleSrc: ["'unsafe-inline'"],
    formAction: ["'self'"],
    frameAncestors: ["'none'"],
  };
  return new Hono()
    .use(secureHeaders({ contentSecurityPolicy, xFrameOptions: "DENY", strictTransportSecurity: false }))
    .use((context, next) => {
      context.header("cache-control", "no-store");
      return next();
    })
    .get("/:link", (context) => {
      const question = questionOf(context);
      if (!question || question.outcome) return spent(context, question);
      const { project, agent, text, detail } = question;
      const buttons = choicesOf(question).map(
        (choice, index) => html`<button name="choice" value="${index}">${visible(choice)}</button>`,
      );
      const box =
        detail &&
        html`<label>With a no, what should change?<textarea name="words" rows="2" maxlength="${MAX_WORDS_LENGTH}"></textarea></label>`;
      return context.html(
        page(
          `${project}/${agent} asks`,
          html`<p>${visible(text)}</p>${detail && diffHtml(detail)}<form method="post">${box}${buttons}</form>`,
        ),
      );
    })
    .post("/:link", bodyLimit({ maxSize: MAX_FORM_BYTES }), async (context) => {
      const form = new URLSearchParams(await context.req.text());
      const [given, words] = [form.get("choice") ?? "", form.get("words")?.trim() || undefined];
      const question = questionOf(context);
      if (!question || question.outcome) return spent(context, question);
      const choice: string | undefined = /^\d+$/.test(given) ? JSON.parse(question.choices)[Number(given)] : undefined;
      if (choice === undefined) return context.html(page("That is not one of the choices", ""), 400);
      if (words && !takesWords(question, choice))
        return context.html(page(`Nothing was answered: ${WORDS_RULE}`, ""), 400);
      if (disk.trouble()) return context.html(page("The answer cannot be stored, since the disk is full", ""), 503);
      jobs.questions.answer(question, choice, question.by, words);
      return context.html(closed(store.questions.find(question.id) ?? question, "Answered"));
    });
}
