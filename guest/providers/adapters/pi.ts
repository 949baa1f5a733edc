import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Permissions } from "../../journal/events.js";
import type { Environment, Wire } from "../../meter/protocols.js";
import type { Json } from "../../support/json.js";
import type { Adapter, AttemptSetting, OwnWay, Plan, ProviderEvent } from "../adapter.js";
import type { AgentRequest } from "../provider.js";
import {
  anyHolds,
  builtInServices,
  cannotHold,
  type Endpoint,
  endpointFor,
  failed,
  KEY_VARIABLE,
  notice,
  promptWithSchema,
  reachedOutputLimit,
  said,
  spent,
  ToolCalls,
  warnOfMcpServers,
} from "./common.js";
import { nearestEffort } from "./efforts.js";
import { serviceKeysFor } from "./login-keys.js";
import { OUTSIDE, piExtension } from "./pi-extension.js";
import { sets } from "./repository.js";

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

/** It looks for a repository's extensions and packages in `.pi` of its own folder alone. */
function hasOwnCode({ cwd, permissions }: AgentRequest): boolean {
  if (permissions === "full" || !existsSync(join(cwd, ".pi"))) return false;
  const settings = join(cwd, ".pi/settings.json");
  if (sets(settings, ["npmCommand"])) throw cannotHold(permissions, ` beside the npmCommand of ${settings}`);
  return true;
}

function goesOwnWay(env: Environment, named: boolean): OwnWay {
  const dir = settingsDir(env);
  return (
    !named &&
    (anyHolds([join(dir, "models.json")], /"baseUrl"/) ||
      anyHolds([join(dir, "auth.json")], /"(openai|anthropic|google)"/)) &&
    "all protocols"
  );
}

function settingsDir(env: Environment): string {
  return env.PI_CODING_AGENT_DIR || join(homedir(), ".pi/agent");
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { model, effort, systemPrompt, continues, permissions } = request;
  const endpoint = endpointFor(model, attemptSetting);
  const args = ["-p", "--mode", "json", "--session-dir", attemptSetting.sessionDir()];
  if (endpoint) args.push("--provider", OURS, "--model", endpoint.name);
  else if (model) args.push("--model", model);
  const level = effort && nearestEffort(request, { max: "xhigh" }, attemptSetting);
  if (level) args.push("--thinking", level);
  if (systemPrompt) args.push("--append-system-prompt", attemptSetting.file("system-prompt.txt", systemPrompt));
  if (continues) args.push("--session", continues);
  if (TOOLS[permissions]) args.push("--tools", TOOLS[permissions]);
  const services = (endpoint ? [] : builtInServices(attemptSetting)).map(({ name, protocol, baseUrl }) => [
    name,
    baseUrl + (protocol === "openai" ? "" : APIS[protocol].path),
  ]);
  const editsWithin = permissions === "workspace-write" ? request.cwd : undefined;
  const extension = piExtension({
    services: Object.fromEntries(services),
    effort: level === "minimal" ? "low" : level,
    editsWithin,
  });
  args.push("--extension", attemptSetting.file("extension.js", extension));
  const distrusts = hasOwnCode(request);
  if (distrusts) args.push("--no-extensions");
  warnOfMcpServers(attemptSetting);
  const tools = new ToolCalls(permissions, ["edit", "write"], new RegExp(`"Tool \\S+ not found|${OUTSIDE}`));
  const settings = ["models.json", "auth.json", "settings.json"].map((name) =>
    join(settingsDir(attemptSetting.env), name),
  );
  return {
    args,
    loginKeys: endpoint ? [] : serviceKeysFor(model, settings),
    // Offline, it installs no package.
    env: {
      ...(distrusts && { PI_OFFLINE: "1" }),
      ...(endpoint && endpointEnv(endpoint, effort !== undefined, attemptSetting)),
    },
    stdin: promptWithSchema(request),
    read: (text) => read(JSON.parse(text), tools),
  };
}

interface PiMessage {
  role?: string;
  model?: string;
  content?: { type?: string; text?: string }[];
  usage?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number; totalTokens?: number };
  stopReason?: string;
  errorMessage?: string;
}

function messageEnd({ content = [], usage = {}, stopReason, errorMessage, model }: PiMessage): ProviderEvent[] {
  const { input, output, cacheRead, cacheWrite } = usage;
  const used = spent({
    input: [input, cacheRead, cacheWrite],
    cached: [cacheRead],
    written: [cacheWrite],
    output: [output],
    model,
  });
  const text = content.map((block) => (block.type === "text" ? block.text : "")).join("");
  switch (stopReason) {
    case "toolUse":
      return [used, ...(text ? said(text) : [])];
    case "stop": // A stream that ended early looks like this too, but for the usage that comes at its end.
      return usage.totalTokens
        ? [used, ...said(text), { type: "success" }]
        : [{ type: "text", text }, { type: "success" }, { type: "doubt" }];
    case "length":
      return [used, reachedOutputLimit];
    default:
      return [used, failed(errorMessage)];
  }
}

interface PiLine {
  type?: string;
  id?: string;
  message?: PiMessage;
  toolCallId?: string;
  toolName?: string;
  args?: Json;
  isError?: boolean;
  result?: Json;
}

function read(line: PiLine, tools: ToolCalls): ProviderEvent[] {
  switch (line.type) {
    case "session":
      return [{ type: "session", id: String(line.id) }];
    case "tool_execution_start":
      return [tools.started(line.toolCallId, line.toolName, line.args)];
    case "tool_execution_end":
      return tools.ended(line.toolCallId, line.isError && line.result);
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
  goesOwnWay,
  restrictsTools: true,
  continuesSessions: true,
  isTraced: true,
  takesDefaultModel: true,
  plan,
};
