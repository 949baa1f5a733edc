import type { Permissions } from "../../journal/events.js";
import { accessOf } from "../../meter/protocols.js";
import { SANDBOX_ENV } from "../../support/environment.js";
import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import type { AgentRequest } from "../provider.js";
import { withSchemaInstructions } from "../schema/prompt.js";
import { restoredText, strictSchema, type Translated } from "../schema/strict.js";
import { unknownCodexModels } from "./codex-models.js";
import { failed, MAX_ARGUMENT_BYTES, notice, said, spent, withSystemPrompt } from "./common.js";

type Toml = string | number | boolean | string[] | { [key: string]: Toml };

function toml(value: Toml): string {
  if (Array.isArray(value)) return `[${value.map(toml).join(",")}]`;
  if (typeof value === "object") {
    return `{${Object.entries(value)
      .map(([key, child]) => `${toml(key)}=${toml(child)}`)
      .join(",")}}`;
  }
  if (typeof value !== "string") return String(value);
  // A JSON string is a TOML string, but for DEL and halves of surrogate pairs.
  return JSON.stringify(value.replace(/\p{Surrogate}/gu, "\ufffd")).replaceAll("\x7f", "\\u007f");
}

/** Codex ignores `OPENAI_BASE_URL`: an endpoint has to be declared as a provider. Each entry is a line of TOML. */
export function codexEndpointSettings(baseUrl: string, more: Record<string, Toml>): string[] {
  const provider = { name: "agent-compose", base_url: baseUrl, wire_api: "responses", ...more };
  return ['model_provider="agent-compose"', `model_providers.agent-compose=${toml(provider)}`];
}

function mcpSettings({ mcpServers, warn }: AttemptSetting): string[] {
  return Object.entries(mcpServers).flatMap(([name, server]) => {
    if ("url" in server && server.transport === "sse") {
      warn(`has no SSE transport, so it runs without the MCP server ${name}`);
      return [];
    }
    const reach: Toml = "url" in server ? { url: server.url, http_headers: server.headers } : server;
    // Without these, a call is refused and a dead server goes unnoticed, while the run exits 0.
    return `mcp_servers.${name}=${toml({ ...reach, default_tools_approval_mode: "approve", required: true })}`;
  });
}

/** Codex's own sandbox needs user namespaces, which a container does not have. */
function sandboxFlags(permissions: Permissions, { env, confined, warn }: AttemptSetting): string[] {
  const inContainer = Boolean(env[SANDBOX_ENV.isolated]);
  if (inContainer && permissions === "workspace-write") {
    warn("cannot start its own sandbox in a container, so workspace-write can write anywhere in the container");
  } else if (permissions !== "full" && !confined) {
    if (inContainer) warn("is read-only through its own sandbox, in which commands fail inside most containers");
    return ["--sandbox", permissions];
  }
  return ["--dangerously-bypass-approvals-and-sandbox"];
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { model, effort, schema, systemPrompt, continues } = request;
  const { key, baseUrl } = accessOf("openai", attemptSetting.env);
  const settings = ['approval_policy="never"', "analytics.enabled=false", "check_for_update_on_startup=false"];
  const noRetries = { request_max_retries: 0, stream_max_retries: 0 };
  if (baseUrl)
    settings.push(...codexEndpointSettings(baseUrl, { ...noRetries, ...(key && { env_key: "CODEX_API_KEY" }) }));
  if (effort) settings.push(`model_reasoning_effort=${toml(effort)}`);
  const instructions = `developer_instructions=${toml(systemPrompt)}`;
  const fitsArgument = Buffer.byteLength(instructions) <= MAX_ARGUMENT_BYTES;
  if (!fitsArgument) attemptSetting.warn("takes a system prompt of up to 128 KB, so this one is put before the prompt");
  else if (systemPrompt) settings.push(instructions);
  settings.push(...mcpSettings(attemptSetting));

  const args = ["--json", "--skip-git-repo-check", ...sandboxFlags(request.permissions, attemptSetting)];
  // Left on, these clone a catalogue at every start and wait for ever for a network that is down.
  args.push("--disable", "plugins", "--disable", "unbounded_connection_retries");
  args.push(...settings.flatMap((setting) => ["-c", setting]));
  if (model) args.push(`--model=${model}`);
  const strict = schema && strictSchema(schema);
  if (strict) args.push("--output-schema", attemptSetting.file("schema.json", JSON.stringify(strict.schema)));
  if (continues) args.push("resume", continues);
  const prompt = schema && !strict ? withSchemaInstructions(request.prompt, schema) : request.prompt;
  return {
    args: [...args, "-"],
    env: key ? { CODEX_API_KEY: key } : undefined,
    stdin: fitsArgument ? prompt : withSystemPrompt(prompt, request),
    read: reader(strict),
  };
}

interface CodexItem {
  id?: string;
  type?: string;
  text?: string;
  command?: string;
  query?: string;
  server?: string;
  tool?: string;
  changes?: { path?: string }[];
}

interface CodexLine {
  type?: string;
  thread_id?: string;
  message?: string;
  error?: { message?: string };
  item?: CodexItem;
  usage?: { input_tokens?: number; cached_input_tokens?: number; output_tokens?: number };
}

function toolUseOf(item: CodexItem): string | undefined {
  switch (item.type) {
    case "command_execution":
      return `${item.command}`;
    case "file_change":
      return `edit ${item.changes?.map((change) => change.path).join(", ")}`;
    case "mcp_tool_call":
      return `${item.server}.${item.tool}`;
    case "web_search":
      return `search ${item.query}`;
    default:
      return undefined;
  }
}

function reader(strict: Translated | undefined): Plan["read"] {
  // Some tools are reported when they start and again when they end, others only when they end.
  const started = new Set<string | undefined>();
  const itemEvents = (item: CodexItem, completed: boolean): ProviderEvent[] => {
    if (completed && item.type === "agent_message" && typeof item.text === "string") {
      return said(strict ? restoredText(item.text, strict) : item.text);
    }
    const text = toolUseOf(item);
    if (text === undefined || (completed && started.delete(item.id))) return [];
    if (!completed) started.add(item.id);
    return [{ type: "activity", activity: { kind: "tool", text } }];
  };

  return (text) => {
    const { type, usage, ...line }: CodexLine = JSON.parse(text);
    switch (type) {
      case "thread.started":
        return [{ type: "session", id: String(line.thread_id) }];
      case "item.started":
      case "item.completed":
        return itemEvents(line.item ?? {}, type === "item.completed");
      case "error": // Printed while it retries; only `turn.failed` is final.
        return [notice(String(line.message))];
      case "turn.failed":
        return [failed(line.error?.message)];
      case "turn.completed":
        return [
          spent({ input: [usage?.input_tokens], cached: [usage?.cached_input_tokens], output: [usage?.output_tokens] }),
          { type: "success" },
        ];
      default:
        return [];
    }
  };
}

export const codex: Adapter = {
  command: "codex",
  commandVariables: ["CODEX_BIN", "AGENT_COMPOSE_CODEX_BIN", "CODEX_WORKFLOWS_CODEX_BIN"],
  subcommand: "exec",
  unknownModels: unknownCodexModels,
  install: "npm install -g @openai/codex",
  testedVersion: "0.177.3",
  protocols: ["openai"],
  login: { file: ".codex/auth.json" },
  continuesSessions: true,
  takesDefaultModel: true,
  plan,
};
