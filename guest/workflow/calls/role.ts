import { existsSync } from "node:fs";
import { join } from "node:path";
import { ID } from "../../journal/location.js";
import type { Json } from "../../support/json.js";
import { readText } from "../../support/text.js";
import type { RunContext } from "../context.js";
import { rootsOf } from "../script/dialect.js";

/** The agent's system prompt, then the body of `<folder>/<agentType>.md` if the dialect has a folder of roles. */
export function systemPromptFor(agentType: string | undefined, folder: Json | undefined, run: RunContext): string {
  if (typeof folder !== "string" || !agentType || !ID.test(agentType)) return run.systemPrompt;
  const file = rootsOf(run)
    .map((root) => join(root, folder, `${agentType}.md`))
    .find(existsSync);
  if (!file) return run.systemPrompt;
  const text = readText(file, "the agent's role").replaceAll("\r\n", "\n");
  const body = text.replace(/^\s*---\n(?:.*\n)*?---[ \t]*(\n|$)/, "");
  return `${run.systemPrompt}\n\n${body.trim()}`.trim();
}
