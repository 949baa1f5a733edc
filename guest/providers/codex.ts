import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Permissions } from "../journal/events.js";
import { accessOf } from "./access.js";
import { classifyCodexFailure } from "./codex-failures.js";
import type { Adapter, AgentRequest, Launch, ProviderEvent } from "./provider.js";
import { isStrict, withSchemaInstructions } from "./schema-prompt.js";

const PERMISSION_FLAGS: Record<Permissions, string[]> = {
  "read-only": ["--sandbox", "read-only"],
  "workspace-write": ["--sandbox", "workspace-write"],
  full: ["--dangerously-bypass-approvals-and-sandbox"],
};

/** A JSON string is a TOML string, but for DEL and halves of surrogate pairs. */
function toml(text: string): string {
  return JSON.stringify(text.replace(/\p{Surrogate}/gu, "\ufffd")).replaceAll("\x7f", "\\u007f");
}

/** Codex ignores `OPENAI_BASE_URL`: an endpoint has to be declared as a provider. Each entry is a line of TOML. */
export function codexEndpointSettings(baseUrl: string, keyVariable: string | undefined): string[] {
  const key = keyVariable ? `,env_key=${toml(keyVariable)}` : "";
  return [
    'model_provider="agent-compose"',
    `model_providers.agent-compose={name="agent-compose",base_url=${toml(baseUrl)},wire_api="responses"${key}}`,
  ];
}

function launch(request: AgentRequest, env: NodeJS.ProcessEnv): Launch {
  const { model, effort, schema, systemPrompt } = request;
  const { key, baseUrl } = accessOf("openai", env);
  const settings = ['approval_policy="never"', "analytics.enabled=false", "check_for_update_on_startup=false"];
  if (baseUrl) settings.push(...codexEndpointSettings(baseUrl, key && "CODEX_API_KEY"));
  if (effort) settings.push(`model_reasoning_effort=${toml(effort)}`);
  if (systemPrompt) settings.push(`developer_instructions=${toml(systemPrompt)}`);

  const args = ["exec", "--json", "--skip-git-repo-check", "--ephemeral", ...PERMISSION_FLAGS[request.permissions]];
  // Left on, these clone a catalogue at every start and wait for ever for a network that is down.
  args.push("--disable", "plugins", "--disable", "unbounded_connection_retries");
  args.push(...settings.flatMap((setting) => ["-c", setting]));
  if (model) args.push(`--model=${model}`);

  let stdin = request.prompt;
  if (schema && isStrict(schema)) {
    writeFileSync(join(request.dir, "schema.json"), JSON.stringify(schema));
    args.push("--output-schema", join(request.dir, "schema.json"));
  } else if (schema) {
    stdin = withSchemaInstructions(stdin, schema);
  }
  const command = env.CODEX_BIN || env.AGENT_COMPOSE_CODEX_BIN || "codex";
  return { command, args: [...args, "-"], env: key ? { CODEX_API_KEY: key } : undefined, stdin };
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

function parser(): (line: string) => ProviderEvent[] {
  // Some tools are reported when they start and again when they end, others only when they end.
  const started = new Set<string | undefined>();
  const itemEvents = (item: CodexItem, completed: boolean): ProviderEvent[] => {
    if (completed && item.type === "agent_message" && typeof item.text === "string") {
      return [
        { type: "text", text: item.text },
        { type: "activity", activity: { kind: "message", text: item.text } },
      ];
    }
    const text = toolUseOf(item);
    if (text === undefined || (completed && started.delete(item.id))) return [];
    if (!completed) started.add(item.id);
    return [{ type: "activity", activity: { kind: "tool", text } }];
  };

  return (text) => {
    const line: CodexLine = JSON.parse(text);
    switch (line.type) {
      case "thread.started":
        return [{ type: "session", id: String(line.thread_id) }];
      case "item.started":
      case "item.completed":
        return itemEvents(line.item ?? {}, line.type === "item.completed");
      case "error": // Printed while it retries; only `turn.failed` is final.
        return [{ type: "activity", activity: { kind: "notice", text: String(line.message) } }];
      case "turn.failed":
        return [{ type: "failure", failure: classifyCodexFailure(String(line.error?.message)) }];
      case "turn.completed": {
        const usage = {
          inputTokens: Number(line.usage?.input_tokens) || 0,
          cachedInputTokens: Number(line.usage?.cached_input_tokens) || 0,
          outputTokens: Number(line.usage?.output_tokens) || 0,
        };
        return [{ type: "usage", usage }, { type: "success" }];
      }
      default:
        return [];
    }
  };
}

export const codex: Adapter = {
  install: "npm install -g @openai/codex",
  defaultModel: (env) => env.LLM_MODEL?.trim() || undefined,
  launch,
  parser,
};
