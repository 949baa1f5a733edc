import { existsSync } from "node:fs";
import { join } from "node:path";
import { ID } from "../../journal/location.js";
import type { Json } from "../../support/json.js";
import { readText } from "../../support/text.js";
import { rootsOf } from "../roots.js";
import type { RunSetting } from "./call.js";

/** The agent's system prompt, then the body of `<folder>/<agentType>.md` if the dialect has a folder of roles. */
export function systemPromptFor(agentType: string | undefined, folder: Json | undefined, setting: RunSetting): string {
  if (typeof folder !== "string" || !agentType || !ID.test(agentType)) return setting.systemPrompt;
  const file = rootsOf(setting)
    .map((root) => join(root, folder, `${agentType}.md`))
    .find(existsSync);
  if (!file) return setting.systemPrompt;
  const text = readText(file, "the agent's role").replaceAll("\r\n", "\n");
  const body = text.replace(/^\s*---\n(?:.*\n)*?---[ \t]*(\n|$)/, "");
  return `${setting.systemPrompt}\n\n${body.trim()}`.trim();
}
