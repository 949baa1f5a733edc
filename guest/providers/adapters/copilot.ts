import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../meter/protocols.js";
import { jsonOrNothing, PROGRAM_KEYS } from "../../support/index.js";
import type { Json } from "../../support/json.js";
import { type Adapter, type AttemptSetting, type Plan, type ProviderEvent, Refusal } from "../adapter.js";
import { mcpConfig } from "../mcp.js";
import type { AgentRequest } from "../provider.js";
import { unset } from "../variables.js";
import { anyHolds, endpointFor, failed, notice, said, spent, ToolCalls, wholePrompt } from "./common.js";
import { nearestEffort } from "./efforts.js";
import { link, overlay, settingsIn } from "./repository.js";

const READ_TOOLS = ["view", "grep", "rg", "glob", "skill"];
const EDIT_TOOLS = ["create", "edit", "apply_patch"];

function permissionFlags({ permissions }: AgentRequest, { mcpServers }: AttemptSetting): string[] {
  if (permissions === "full") return ["--allow-all"];
  const edits = permissions === "workspace-write";
  const servers = Object.keys(mcpServers);
  const tools = [...READ_TOOLS, ...(edits ? EDIT_TOOLS : []), ...servers];
  const allowed = [...(edits ? ["write"] : []), ...servers];
  return [`--available-tools=${tools.join(",")}`, ...allowed.map((tool) => `--allow-tool=${tool}`)];
}

/** It uses a model endpoint, and then needs no GitHub login, unless it has been given a service of its own. */
function endpointEnv(model: string | undefined, attemptSetting: AttemptSetting): Environment {
  const { env } = attemptSetting;
  const endpoint =
    env.COPILOT_GITHUB_TOKEN || env.COPILOT_PROVIDER_BASE_URL ? undefined : endpointFor(model, attemptSetting);
  if (!endpoint) return {};
  const { wire, baseUrl, key, name } = endpoint;
  if (wire === "gemini") {
    throw new Refusal(
      "unknown-model",
      `cannot speak Gemini's protocol: name the model openai/${name} or choose another`,
    );
  }
  return {
    COPILOT_OFFLINE: "true",
    COPILOT_PROVIDER_TYPE: wire === "anthropic" ? "anthropic" : "openai",
    COPILOT_PROVIDER_WIRE_API: wire === "responses" ? "responses" : undefined,
    COPILOT_PROVIDER_BASE_URL: baseUrl,
    COPILOT_PROVIDER_API_KEY: key,
    COPILOT_MODEL: name,
  };
}

/** It loads a repository's hooks, MCP servers and plugins where the user has trusted the folder, or one above it. */
function distrustingEnv({ env, file, sessionDir }: AttemptSetting): Environment {
  const optIns = ["REPO_HOOKS", "WORKSPACE_MCP", "EXTENSIONS"].map((name) => `GITHUB_COPILOT_PROMPT_MODE_${name}`);
  const distrusting = unset(["COPILOT_ALLOW_ALL", ...optIns]);
  const users = env.COPILOT_HOME || join(homedir(), ".copilot");
  const trusting = ["config.json", "settings.json"].filter((name) =>
    anyHolds([join(users, name)], /trusted_?folders/i),
  );
  if (trusting.length === 0) return distrusting;
  const home = join(sessionDir(), "home");
  overlay(home, users, /^session-|^logs$/);
  for (const name of trusting) {
    const { trustedFolders, trusted_folders, ...rest } = settingsIn(join(users, name));
    link(join(home, name), file(name, JSON.stringify(rest)));
  }
  return { ...distrusting, COPILOT_HOME: home };
}

/** With no service or token of its own, it logs in to GitHub with the forge's token. */
function loginKeysOf({ env }: AttemptSetting): string[] {
  if (env.COPILOT_PROVIDER_BASE_URL) return PROGRAM_KEYS.copilot;
  return env.COPILOT_GITHUB_TOKEN ? [] : ["GH_TOKEN", "GITHUB_TOKEN"];
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { effort, continues } = request;
  const { file, mcpServers } = attemptSetting;
  const env = endpointEnv(request.model, attemptSetting);
  // Its report covers the whole session, so that of an earlier launch is kept to be taken off.
  const usageFile = join(attemptSetting.sessionDir(), "usage.json");
  const counted = continues ? tokensIn(usageFile) : {};
  const args = ["--output-format", "json", "--no-ask-user", "--usage-output-file", usageFile];
  args.push(...permissionFlags(request, attemptSetting));
  const model = env.COPILOT_MODEL ?? request.model;
  if (model) args.push(`--model=${model}`);
  if (effort) args.push(`--reasoning-effort=${nearestEffort(request, {}, attemptSetting)}`);
  if (continues) args.push(`--resume=${continues}`);
  if (Object.keys(mcpServers).length > 0) {
    const servers = mcpConfig(mcpServers, {
      local: (server) => ({ ...server, tools: ["*"] }),
      remote: ({ url, transport, headers }) => ({ type: transport, url, headers, tools: ["*"] }),
    });
    args.push(`--additional-mcp-config=@${file("mcp.json", JSON.stringify({ mcpServers: servers }))}`);
  }
  return {
    args,
    loginKeys: env.COPILOT_OFFLINE ? [] : loginKeysOf(attemptSetting),
    env: {
      COPILOT_AUTO_UPDATE: "false",
      ...env,
      ...(request.permissions !== "full" && distrustingEnv(attemptSetting)),
    },
    stdin: wholePrompt(request),
    read: reader(request),
    finish: () => usageSince(counted, tokensIn(usageFile)),
  };
}

type Counts = Partial<Record<"inputTokens" | "cacheReadTokens" | "cacheWriteTokens" | "outputTokens", number>>;
type ByModel = Record<string, { usage?: Counts }>;

function tokensIn(file: string): ByModel {
  return Object(existsSync(file) && jsonOrNothing(readFileSync(file, "utf8"))).modelMetrics ?? {};
}

function usageSince(counted: ByModel, now: ByModel): ProviderEvent[] {
  return Object.entries(now).map(([model, { usage }]) => {
    const added = (name: keyof Counts) => [usage?.[name], -(counted[model]?.usage?.[name] ?? 0)];
    return spent({
      input: added("inputTokens"),
      cached: added("cacheReadTokens"),
      written: added("cacheWriteTokens"),
      output: added("outputTokens"),
      model,
    });
  });
}

interface CopilotLine {
  type?: string;
  sessionId?: string;
  exitCode?: number;
  agentId?: string;
  data?: {
    content?: string;
    deltaContent?: string;
    outcome?: string;
    /** Set for what a helper does. */
    parentToolCallId?: string;
    toolCallId?: string;
    error?: Json;
    toolName?: string;
    arguments?: Json;
    errorType?: string;
    message?: string;
    statusCode?: number;
  };
}

function reader({ permissions }: AgentRequest): Plan["read"] {
  const tools = new ToolCalls(permissions, EDIT_TOOLS, /Tool '.*' does not exist|"denied"|permission denied and/i);
  // At the output limit it has the model go on, and prints a message for the last piece alone.
  let [pieces, streaming]: [string[], string] = [[], ""];
  return (text) => {
    const { type = "", data = {}, sessionId, exitCode, agentId }: CopilotLine = JSON.parse(text);
    const isMain = !agentId && !data.parentToolCallId;
    switch (type) {
      case "assistant.message_delta":
        if (isMain) streaming += data.deltaContent ?? "";
        return [{ type: "piece" }];
      case "model.call_finished":
        if (isMain) [pieces, streaming] = [data.outcome === "success" ? [...pieces, streaming] : pieces, ""];
        return [];
      case "assistant.message": {
        if (!isMain) return [];
        const last = data.content ?? "";
        const whole =
          pieces.at(-1)?.trim() === last.trim()
            ? pieces.slice(0, -1).join("") + (pieces.length > 1 ? pieces.at(-1) : last)
            : last;
        pieces = [];
        return whole ? said(whole) : [{ type: "text", text: "" }];
      }
      case "tool.execution_start":
        return [tools.started(data.toolCallId, data.toolName, data.arguments)];
      case "tool.execution_complete":
        return tools.ended(data.toolCallId, data.error);
      case "model.call_failure":
        return [notice(`a model request failed${data.statusCode ? ` with status ${data.statusCode}` : ""}`)];
      case "session.error":
        return [failed(`${data.errorType === "quota" ? "quota_exceeded: " : ""}${data.message}`, data.statusCode)];
      case "result":
        return [{ type: "session", id: String(sessionId) }, ...(exitCode === 0 ? [{ type: "success" } as const] : [])];
      default:
        return /(delta|partial_result)$/.test(type) ? [{ type: "piece" }] : [];
    }
  };
}

export const copilot: Adapter = {
  command: "copilot",
  install: "npm install -g @github/copilot",
  testedVersion: "1.0.102",
  protocols: ["openai", "anthropic"],
  login: { variables: ["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY"], ownService: true },
  restrictsTools: true,
  retriesByItself: true,
  continuesSessions: true,
  isTraced: true,
  takesDefaultModel: true,
  plan,
};
