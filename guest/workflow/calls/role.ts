import { existsSync } from "node:fs";
import { join } from "node:path";
import { ID } from "../../journal/location.js";
import type { AgentRequest } from "../../providers/provider.js";
import type { Json } from "../../support/json.js";
import { readText } from "../../support/text.js";
import type { RunContext } from "../context.js";
import { rootsOf } from "../script/dialect.js";

export interface Role {
  systemPrompt: string;
  model?: string;
  tools?: AgentRequest["roleTools"];
  /** It has no tool that changes files. */
  onlyReads?: boolean;
}

const WRITING_TOOLS = ["write", "edit", "multiedit", "notebookedit", "bash", "powershell", "*"];

/** The heading is read line by line, since a role's description often makes its heading invalid as YAML, and Claude Code takes it all the same. */
function wordsOf(heading: string, key: string): string[] | undefined {
  const [, text] = new RegExp(`^${key}[ \\t]*:(.*(?:\\n(?:[ \\t-].*)?$)*)`, "im").exec(heading) ?? [];
  const bare = text?.replace(/(^|\s)#.*|^\s*-\s/gm, " ");
  return bare?.trim() ? (bare.match(/[\w*][\w*.:@/-]*(\([^)]*\)|\[\w+\])?/g) ?? []) : undefined;
}

export function readRole(text: string): Role {
  const [whole = "", heading = ""] = /^\s*---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/.exec(text) ?? [];
  const [only, never] = ["tools", "disallowedTools"].map((key) => wordsOf(heading, key));
  const [model] = wordsOf(heading, "model") ?? [];
  const barred = (never ?? []).map((tool) => tool.toLowerCase());
  const usable = (only ?? ["Write", "Edit", "Bash"]).map((tool) => tool.toLowerCase().replace(/\(.*/, ""));
  return {
    systemPrompt: text.slice(whole.length).trim(),
    model: model?.toLowerCase() === "inherit" ? undefined : model,
    tools: only || never ? { only: only?.includes("*") ? undefined : only, never } : undefined,
    onlyReads: !usable.some((tool) => WRITING_TOOLS.includes(tool) && !barred.includes(tool)),
  };
}

/** Returns the agent's system prompt, and what `<folder>/<agentType>.md` adds if the dialect has a folder of roles. */
export function roleFor(agentType: string | undefined, folder: Json | undefined, run: RunContext): Role {
  const file =
    typeof folder === "string" && agentType && ID.test(agentType)
      ? rootsOf(run)
          .map((root) => join(root, folder, `${agentType}.md`))
          .find(existsSync)
      : undefined;
  if (!file) return { systemPrompt: run.systemPrompt };
  const role = readRole(readText(file, "the agent's role").replaceAll("\r\n", "\n"));
  return { ...role, systemPrompt: `${run.systemPrompt}\n\n${role.systemPrompt}`.trim() };
}
