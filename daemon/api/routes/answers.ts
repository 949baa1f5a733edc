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
p, pre { white-space: pre-wrap; overflow-wrap: anywhere }
pre { border: 1px solid gray; padding: 0.75rem; font-size: 0.85rem }
textarea { font: inherit; display: block; box-sizing: border-box; width: 100%; margin-bottom: 0.5rem }
button { font: inherit; padding: 0.5rem 1.5rem; margin: 0 0.5rem 0.5rem 0 }
</style>
</head>
<body><main><h1>${title}</h1>${content}</main></body>
</html>`;

/** The page behind a message's link. Chat services open links themselves, so only a POST changes anything. */
export function answerRoutes({ store, jobs, disk }: Services): Hono {
  const questionOf = (context: Context): LinkedQuestion | undefined => {
    const question = questionAt(store, context.req.param("link") ?? "");
    return question && !question.outcome && Date.now() - question.asked_at < LINK_LIFE_MS ? question : undefined;
  };
  const choicesOf = ({ project, choices }: AskedQuestion): string[] =>
    secretsOfProject(store.projects.known(project)).maskValue(JSON.parse(choices));
  const spent = (context: Context): Response | Promise<Response> =>
    context.html(
      page(
        "This link no longer works",
        html`<p>Its question is closed, or the link has expired. To see those that are open: <code>agent-compose workflow questions</code></p>`,
      ),
      410,
    );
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
      if (!question) return spent(context);
      const { project, agent, text, detail } = question;
      const buttons = choicesOf(question).map(
        (choice, index) => html`<button name="choice" value="${index}">${visible(choice)}</button>`,
      );
      const box =
        detail &&
        html`<label>With a no, what should change?<textarea name="words" rows="3" maxlength="${MAX_WORDS_LENGTH}"></textarea></label>`;
      return context.html(
        page(
          `${project}/${agent} asks`,
          html`<p>${visible(text)}</p>${detail && html`<pre>${visible(detail)}</pre>`}<form method="post">${box}${buttons}</form>`,
        ),
      );
    })
    .post("/:link", bodyLimit({ maxSize: MAX_FORM_BYTES }), async (context) => {
      const form = new URLSearchParams(await context.req.text());
      const [given, words] = [form.get("choice") ?? "", form.get("words")?.trim() || undefined];
      const question = questionOf(context);
      if (!question) return spent(context);
      const choice: string | undefined = /^\d+$/.test(given) ? JSON.parse(question.choices)[Number(given)] : undefined;
      if (choice === undefined) return context.html(page("That is not one of the choices", ""), 400);
      if (words && !takesWords(question, choice))
        return context.html(page(`Nothing was answered: ${WORDS_RULE}`, ""), 400);
      if (disk.trouble()) return context.html(page("The answer cannot be stored, since the disk is full", ""), 503);
      jobs.questions.answer(question, choice, question.by, words);
      return context.html(page("Answered", html`<p>${visible(choicesOf(question)[Number(given)] ?? "")}</p>`));
    });
}
