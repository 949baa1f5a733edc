import { dirname } from "node:path";
import type { Permissions } from "../../journal/events.js";
import type { Environment, Wire } from "../../meter/protocols.js";
import type { Json } from "../../support/json.js";
import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import type { AgentRequest } from "../provider.js";
import {
  cutOff,
  type Endpoint,
  endpointFor,
  failed,
  KEY_VARIABLE,
  nearestEffort,
  notice,
  promptWithSchema,
  said,
  spent,
  usedTool,
  warnOfMcpServers,
} from "./common.js";

const OURS = "agent-compose";
const TOOLS: Record<Permissions, string> = {
  "read-only": "read,grep,find,ls",
  "workspace-write": "read,grep,find,ls,edit,write",
  full: "",
};
const APIS: Record<Wire, { api: string; path: string }> = {
  chat: { api: "openai-completions", path: "" },
  responses: { api: "openai-responses", path: "" },
  anthropic: { api: "anthropic-messages", path: "" },
  gemini: { api: "google-generative-ai", path: "/v1beta" },
};

/** An endpoint can be declared only in its settings folder, so it gets one for the attempt. */
function endpointEnv(
  { wire, baseUrl, name, key }: Endpoint,
  reasoning: boolean,
  { file }: AttemptSetting,
): Environment {
  const { api, path } = APIS[wire];
  const provider = { api, baseUrl: baseUrl + path, apiKey: KEY_VARIABLE, models: [{ id: name, reasoning }] };
  file("settings.json", JSON.stringify({ retry: { enabled: false, provider: { maxRetries: 0 } } }));
  const models = file("models.json", JSON.stringify({ providers: { [OURS]: provider } }));
  return { PI_CODING_AGENT_DIR: dirname(models), PI_OFFLINE: "1", [KEY_VARIABLE]: key };
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { model, effort, systemPrompt, continues, permissions } = request;
  const endpoint = endpointFor(model, attemptSetting.env);
  const args = ["-p", "--mode", "json", "--session-dir", attemptSetting.sessionDir()];
  if (endpoint) args.push("--provider", OURS, "--model", endpoint.name);
  else if (model) args.push("--model", model);
  if (effort) args.push("--thinking", nearestEffort(effort, { max: "xhigh" }, attemptSetting));
  if (systemPrompt) args.push("--append-system-prompt", attemptSetting.file("system-prompt.txt", systemPrompt));
  if (continues) args.push("--session", continues);
  if (TOOLS[permissions]) args.push("--tools", TOOLS[permissions]);
  if (permissions === "workspace-write") attemptSetting.warn("does not keep its edits inside the workspace");
  warnOfMcpServers(attemptSetting);
  return {
    args,
    env: endpoint && endpointEnv(endpoint, effort !== undefined, attemptSetting),
    stdin: promptWithSchema(request),
    read,
  };
}

interface PiMessage {
  role?: string;
  content?: { type?: string; text?: string }[];
  usage?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number; totalTokens?: number };
  stopReason?: string;
  errorMessage?: string;
}

function messageEnd({ content = [], usage = {}, stopReason, errorMessage }: PiMessage): ProviderEvent[] {
  const { input, output, cacheRead, cacheWrite } = usage;
  const used = spent({ input: [input, cacheRead, cacheWrite], cached: [cacheRead], output: [output] });
  const text = content.map((block) => (block.type === "text" ? block.text : "")).join("");
  switch (stopReason) {
    case "toolUse":
      return [used, ...(text ? said(text) : [])];
    case "stop": // A stream that ended early looks like this too, but for the usage that comes at its end.
      return usage.totalTokens ? [used, ...said(text), { type: "success" }] : [cutOff()];
    case "length":
      return [used, failed("the answer reached the model's output limit")];
    default:
      return [used, failed(errorMessage)];
  }
}

function read(text: string): ProviderEvent[] {
  const line: { type?: string; id?: string; message?: PiMessage; toolName?: string; args?: Json } = JSON.parse(text);
  switch (line.type) {
    case "session":
      return [{ type: "session", id: String(line.id) }];
    case "tool_execution_start":
      return [usedTool(line.toolName, line.args)];
    case "message_end":
      return line.message?.role === "assistant" ? messageEnd(line.message) : [];
    case "auto_retry_start":
      return [notice("retrying a model request")];
    case "message_start":
    case "message_update":
    case "tool_execution_update":
      return [{ type: "piece" }];
    default:
      return [];
  }
}

export const pi: Adapter = {
  command: "pi",
  install: "npm install -g @mariozechner/pi-coding-agent",
  testedVersion: "0.73.1",
  protocols: ["openai", "anthropic", "gemini"],
  login: { variables: ["OPENROUTER_API_KEY", "AZURE_OPENAI_API_KEY"], file: ".pi/agent/auth.json" },
  restrictsTools: true,
  continuesSessions: true,
  takesDefaultModel: true,
  plan,
};
