import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../meter/protocols.js";
import type { Json } from "../../support/json.js";
import { type Adapter, type AttemptSetting, type Plan, type ProviderEvent, Refusal } from "../adapter.js";
import { mcpConfig } from "../mcp.js";
import type { AgentRequest } from "../provider.js";
import { endpointFor, failed, notice, said, spent, usedTool, wholePrompt } from "./common.js";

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
function endpointEnv(model: string | undefined, env: Environment): Environment {
  const endpoint = env.COPILOT_GITHUB_TOKEN || env.COPILOT_PROVIDER_BASE_URL ? undefined : endpointFor(model, env);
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

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { effort, continues } = request;
  const { file, mcpServers } = attemptSetting;
  const env = endpointEnv(request.model, attemptSetting.env);
  // Its report covers the whole session, so that of an earlier launch is kept to be taken off.
  const usageFile = join(attemptSetting.sessionDir(), "usage.json");
  const counted = continues ? tokensIn(usageFile) : [];
  const args = ["--output-format", "json", "--no-ask-user", "--usage-output-file", usageFile];
  args.push(...permissionFlags(request, attemptSetting));
  const model = env.COPILOT_MODEL ?? request.model;
  if (model) args.push(`--model=${model}`);
  if (effort) args.push(`--reasoning-effort=${effort}`);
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
    env: { COPILOT_AUTO_UPDATE: "false", ...env },
    stdin: wholePrompt(request),
    read,
    finish: () => [usageSince(counted, tokensIn(usageFile))],
  };
}

type Tokens = Partial<Record<"inputTokens" | "cacheReadTokens" | "outputTokens", number>>;

function tokensIn(file: string): Tokens[] {
  const report: { modelMetrics?: Record<string, { usage?: Tokens }> } = existsSync(file)
    ? JSON.parse(readFileSync(file, "utf8"))
    : {};
  return Object.values(report.modelMetrics ?? {}).map(({ usage }) => usage ?? {});
}

function usageSince(counted: Tokens[], now: Tokens[]): ProviderEvent {
  const added = (name: keyof Tokens) => [...now.map((one) => one[name]), ...counted.map((one) => -(one[name] ?? 0))];
  return spent({ input: added("inputTokens"), cached: added("cacheReadTokens"), output: added("outputTokens") });
}

interface CopilotLine {
  type?: string;
  sessionId?: string;
  exitCode?: number;
  data?: {
    content?: string;
    toolName?: string;
    arguments?: Json;
    errorType?: string;
    message?: string;
    statusCode?: number;
  };
}

function read(text: string): ProviderEvent[] {
  const { type = "", data = {}, sessionId, exitCode }: CopilotLine = JSON.parse(text);
  switch (type) {
    case "assistant.message":
      return data.content ? said(data.content) : [{ type: "text", text: "" }];
    case "tool.execution_start":
      return [usedTool(data.toolName, data.arguments)];
    case "model.call_failure":
      return [notice(`a model request failed${data.statusCode ? ` with status ${data.statusCode}` : ""}`)];
    case "session.error":
      return [failed(`${data.errorType === "quota" ? "quota_exceeded: " : ""}${data.message}`, data.statusCode)];
    case "result":
      return [{ type: "session", id: String(sessionId) }, ...(exitCode === 0 ? [{ type: "success" } as const] : [])];
    default:
      return /(delta|partial_result)$/.test(type) ? [{ type: "piece" }] : [];
  }
}

export const copilot: Adapter = {
  command: "copilot",
  install: "npm install -g @github/copilot",
  testedVersion: "1.0.102",
  protocols: ["openai", "anthropic"],
  login: { variables: ["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY"], ownService: true },
  restrictsTools: true,
  continuesSessions: true,
  takesDefaultModel: true,
  plan,
};
