import { join } from "node:path";
import type { Wire } from "../../meter/protocols.js";
import type { Json } from "../../support/json.js";
import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import { mcpConfig } from "../mcp.js";
import type { AgentRequest } from "../provider.js";
import {
  cutOff,
  type Endpoint,
  endpointFor,
  failed,
  KEY_VARIABLE,
  promptWithSchema,
  said,
  spent,
  usedTool,
} from "./common.js";

const OURS = "agent-compose";
const CLIENTS: Record<Wire, { npm: string; path: string }> = {
  chat: { npm: "@ai-sdk/openai-compatible", path: "" },
  responses: { npm: "@ai-sdk/openai", path: "" },
  anthropic: { npm: "@ai-sdk/anthropic", path: "/v1" },
  gemini: { npm: "@ai-sdk/google", path: "/v1beta" },
};

function providerConfig({ wire, baseUrl, name }: Endpoint): object {
  const { npm, path } = CLIENTS[wire];
  const options = { baseURL: baseUrl + path, apiKey: `{env:${KEY_VARIABLE}}` };
  return { [OURS]: { npm, options, models: { [name]: { reasoning: true } } } };
}

/** With no rules it writes, in its plan mode too. */
function permissionRules({ permissions }: AgentRequest, { mcpServers }: AttemptSetting): string {
  const tools = ["read", "grep", "glob", "list", "skill", ...Object.keys(mcpServers).map((name) => `${name}_*`)];
  if (permissions === "workspace-write") tools.push("edit");
  return JSON.stringify({ "*": "deny", ...Object.fromEntries(tools.map((tool) => [tool, "allow"])) });
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { effort, systemPrompt, continues, permissions } = request;
  const { env, file, mcpServers } = attemptSetting;
  const endpoint = endpointFor(request.model, env);
  const config = {
    provider: endpoint && providerConfig(endpoint),
    instructions: systemPrompt ? [file("system-prompt.md", systemPrompt)] : undefined,
    mcp: mcpConfig(mcpServers, {
      local: ({ command, args, env: environment }) => ({ type: "local", command: [command, ...args], environment }),
      remote: ({ url, headers }) => ({ type: "remote", url, headers }),
    }),
    // A snapshot of the workspace for its own undo, at every step.
    snapshot: false,
  };
  // Without a title it pays for one.
  const args = ["--format", "json", "--title", OURS];
  const model = endpoint ? `${OURS}/${endpoint.name}` : request.model;
  if (model) args.push(`--model=${model}`);
  if (effort) args.push(`--variant=${effort}`);
  if (continues) args.push(`--session=${continues}`);
  if (permissions === "full") args.push("--auto");
  return {
    args,
    env: {
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
      // Calls that start together race to make the tables of a shared one.
      OPENCODE_DB: join(attemptSetting.sessionDir(), "opencode.db"),
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      ...(permissions !== "full" && { OPENCODE_PERMISSION: permissionRules(request, attemptSetting) }),
      ...(endpoint && { OPENCODE_DISABLE_MODELS_FETCH: "1", [KEY_VARIABLE]: endpoint.key }),
    },
    stdin: promptWithSchema(request),
    read: reader(),
  };
}

interface OpencodeLine {
  type?: string;
  sessionID?: string;
  error?: { name?: string; data?: { message?: string; statusCode?: number; responseBody?: string } };
  part?: {
    text?: string;
    tool?: string;
    state?: { input?: Json };
    reason?: string;
    tokens?: { input?: number; output?: number; reasoning?: number; cache?: { read?: number; write?: number } };
  };
}

function stepEnd({ reason, tokens = {} }: NonNullable<OpencodeLine["part"]>): ProviderEvent[] {
  const { input, output, reasoning, cache } = tokens;
  const usage = spent({
    input: [input, cache?.read, cache?.write],
    cached: [cache?.read],
    output: [output, reasoning],
  });
  if (reason === "stop") return [usage, { type: "success" }];
  if (reason === "length") return [usage, failed("the answer reached the model's output limit")];
  // After a stream that ends early it asks again without end.
  return reason === "unknown" ? [usage, cutOff(true)] : [usage];
}

function reader(): Plan["read"] {
  let stepText = "";
  return (text) => {
    const { type, sessionID, part = {}, error }: OpencodeLine = JSON.parse(text);
    switch (type) {
      case "step_start":
        stepText = "";
        return [
          { type: "session", id: String(sessionID) },
          { type: "text", text: "" },
        ];
      case "text":
        stepText += part.text ?? "";
        return [...said(part.text ?? ""), { type: "text", text: stepText }];
      case "tool_use":
        return [usedTool(part.tool, part.state?.input)];
      case "step_finish":
        return stepEnd(part);
      case "error": {
        const { message, responseBody, statusCode } = error?.data ?? {};
        return [failed([error?.name, message, responseBody].filter(Boolean).join(": "), statusCode)];
      }
      default:
        return [];
    }
  };
}

export const opencode: Adapter = {
  command: "opencode",
  subcommand: "run",
  install: "npm install -g opencode-ai",
  testedVersion: "1.19.5",
  protocols: ["openai", "anthropic", "gemini"],
  login: { variables: ["OPENROUTER_API_KEY", "AZURE_OPENAI_API_KEY"], file: ".local/share/opencode/auth.json" },
  restrictsTools: true,
  continuesSessions: true,
  takesDefaultModel: true,
  plan,
};
