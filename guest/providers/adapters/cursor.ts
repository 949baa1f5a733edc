import type { Json } from "../../support/json.js";
import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import type { AgentRequest } from "../provider.js";
import { cannotHold, failed, said, usedTool, warnOfMcpServers, warnOfSkills, wholePrompt } from "./common.js";
import { inRepository, sets } from "./repository.js";

// With neither flag it edits the workspace, and runs no command.
const PERMISSION_FLAGS = { "read-only": ["--mode", "ask"], "workspace-write": [], full: ["--force"] };

const HOOK_FILES = [".cursor/hooks.json", ".claude/settings.json", ".claude/settings.local.json"];

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { permissions, cwd } = request;
  // `--trust` is needed with no terminal, and no flag is known that leaves a repository's hooks out.
  const hooks =
    permissions === "full" ? undefined : inRepository(cwd, HOOK_FILES).find((file) => sets(file, ["hooks"]));
  if (hooks) throw cannotHold(permissions, ` beside the hooks of ${hooks}`);
  const args = ["-p", "--output-format", "stream-json", "--trust", ...PERMISSION_FLAGS[request.permissions]];
  if (request.model) args.push("--model", request.model);
  if (request.effort) attemptSetting.warn("has no setting for effort, so it is ignored");
  warnOfMcpServers(attemptSetting);
  warnOfSkills(attemptSetting);
  return { args, stdin: wholePrompt(request), read: reader() };
}

interface CursorLine {
  type?: string;
  subtype?: string;
  session_id?: string;
  message?: { content?: { text?: string }[] };
  tool_call?: Record<string, { args?: Json }>;
  is_error?: boolean;
  result?: string;
}

function reader(): Plan["read"] {
  // Its `result` joins all that it said on the way.
  let lastMessage: string | undefined;
  const eventsOf = (line: CursorLine): ProviderEvent[] => {
    if (line.type === "assistant") {
      lastMessage = (line.message?.content ?? []).map(({ text }) => text ?? "").join("");
      return said(lastMessage);
    }
    if (line.type === "tool_call" && line.subtype === "started") {
      const [name, call] = Object.entries(line.tool_call ?? {})[0] ?? [];
      return [usedTool(name, call?.args)];
    }
    if (line.type !== "result") return [];
    return line.is_error
      ? [failed(line.result)]
      : [{ type: "text", text: lastMessage || (line.result ?? "") }, { type: "success" }];
  };
  return (text) => {
    const line: CursorLine = JSON.parse(text);
    return line.session_id ? [{ type: "session", id: line.session_id }, ...eventsOf(line)] : eventsOf(line);
  };
}

export const cursor: Adapter = {
  command: "agent",
  install: "follow the installation guide of Cursor's CLI",
  protocols: [],
  login: { variables: ["CURSOR_API_KEY"] },
  plan,
};
