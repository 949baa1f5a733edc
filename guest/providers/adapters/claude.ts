import { accessOf } from "../../meter/protocols.js";
import { SANDBOX_ENV } from "../../support/environment.js";
import type { Json, JsonObject } from "../../support/json.js";
import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import { mcpConfig } from "../mcp.js";
import type { AgentRequest } from "../provider.js";
import { type Translated, withObjectRoot } from "../schema/strict.js";
import { asText, failed, nearestEffort, notice, promptWithSchema, spent, usedTool } from "./common.js";

const READ_TOOLS = ["Read", "Grep", "Glob", "Skill"];
const EDIT_TOOLS = ["Edit", "Write", "NotebookEdit"];
const ANSWER_TOOL = "StructuredOutput";
// The schema is one argument, and Linux allows those 128 KB.
const MAX_SCHEMA_BYTES = 100_000;

function permissionFlags({ permissions, roleTools }: AgentRequest, { env, mcpServers }: AttemptSetting): string[] {
  const ofRole = roleTools?.only?.map((tool) => tool.replace(/\(.*/, ""));
  const allowing = (mode: string, tools: string[]): string[] => {
    const allowed = [...tools, ...Object.keys(mcpServers).map((name) => `mcp__${name}`)];
    return ["--permission-mode", mode, `--allowedTools=${allowed.join(",")}`];
  };
  if (permissions === "full") {
    // It refuses its skip flag as root, unless it is told that it is in a sandbox. On the host that would be a lie.
    const refusesSkip = process.getuid?.() === 0 && !env[SANDBOX_ENV.isolated];
    const all = [...READ_TOOLS, ...EDIT_TOOLS, "Bash", "WebFetch", "WebSearch", "Task"];
    const flags = refusesSkip ? allowing("acceptEdits", all) : ["--dangerously-skip-permissions"];
    return ofRole ? [`--tools=${ofRole.join(",")}`, ...flags] : flags;
  }
  const edits = permissions === "workspace-write";
  const tools = [...READ_TOOLS, ...(edits ? EDIT_TOOLS : [])].filter((tool) => ofRole?.includes(tool) ?? true);
  return [
    `--tools=${tools.join(",")}`,
    "--strict-mcp-config",
    ...allowing(edits ? "acceptEdits" : "dontAsk", READ_TOOLS),
  ];
}

/** Its validator knows draft 7 alone, and a reference would point elsewhere once the root is wrapped. */
function toolSchema({ $schema, ...schema }: JsonObject): Translated | undefined {
  const text = JSON.stringify(schema);
  const isPlain = !/"(\$ref|prefixItems|unevaluated\w+|dependent(Required|Schemas))":/.test(text);
  if (!isPlain || Buffer.byteLength(text) > MAX_SCHEMA_BYTES) return undefined;
  return withObjectRoot({ schema, restore: (value) => value });
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { model, effort, schema, systemPrompt, continues } = request;
  const { env, file, mcpServers } = attemptSetting;
  const args = ["-p", "--output-format", "stream-json", "--verbose", ...permissionFlags(request, attemptSetting)];
  if (request.roleTools?.never?.length) args.push(`--disallowedTools=${request.roleTools.never.join(",")}`);
  if (model) args.push(`--model=${model}`);
  if (effort) args.push(`--effort=${nearestEffort(effort, { minimal: "low" }, attemptSetting)}`);
  if (systemPrompt) args.push("--append-system-prompt-file", file("system-prompt.txt", systemPrompt));
  if (continues) args.push(`--resume=${continues}`);
  const translated = schema && toolSchema(schema);
  if (translated) args.push("--json-schema", JSON.stringify(translated.schema));
  if (Object.keys(mcpServers).length > 0) {
    const servers = mcpConfig(mcpServers, {
      local: (server) => server,
      remote: ({ url, transport, headers }) => ({ type: transport, url, headers }),
    });
    args.push(`--mcp-config=${file("mcp.json", JSON.stringify({ mcpServers: servers }))}`);
  }
  return {
    args,
    env: {
      ANTHROPIC_BASE_URL: accessOf("anthropic", env).baseUrl,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      // By itself it retries even a bad key for three minutes.
      CLAUDE_CODE_MAX_RETRIES: env.CLAUDE_CODE_MAX_RETRIES ?? "0",
      ...(env[SANDBOX_ENV.isolated] && { IS_SANDBOX: "1" }),
    },
    stdin: translated ? asText(request.prompt) : promptWithSchema(request),
    read: reader(translated, Boolean(continues), attemptSetting),
  };
}

type Tokens = Partial<
  Record<"inputTokens" | "cacheReadInputTokens" | "cacheCreationInputTokens" | "outputTokens", number>
>;

interface ClaudeLine {
  type?: string;
  subtype?: string;
  session_id?: string;
  mcp_servers?: { name: string; status?: string }[];
  message?: { model?: string; content?: { type?: string; text?: string; name?: string; input?: Json }[] };
  error_status?: number;
  rate_limit_info?: { status?: string; resetsAt?: number };
  is_error?: boolean;
  api_error_status?: number | null;
  result?: string;
  errors?: string[];
  structured_output?: Json;
  modelUsage?: Record<string, Tokens>;
  usage?: Partial<Record<`${"input" | "cache_read_input" | "cache_creation_input" | "output"}_tokens`, number>>;
}

function activityOf({ message }: ClaudeLine): ProviderEvent[] {
  if (message?.model === "<synthetic>") return []; // An error, dressed as the model's words.
  return (message?.content ?? []).flatMap(({ type, text, name, input }): ProviderEvent[] => {
    if (type === "tool_use" && name !== ANSWER_TOOL) return [usedTool(name, input)];
    return type === "text" && text ? [{ type: "activity", activity: { kind: "message", text } }] : [];
  });
}

function usageOf({ modelUsage = {}, usage = {} }: ClaudeLine, continued: boolean): ProviderEvent {
  // `modelUsage` is the fuller count, but covers the whole session, whose earlier launches were counted already.
  if (continued) {
    const cached = usage.cache_read_input_tokens;
    const input = [usage.input_tokens, cached, usage.cache_creation_input_tokens];
    return spent({ input, cached: [cached], output: [usage.output_tokens] });
  }
  const models = Object.values(modelUsage);
  return spent({
    input: models.flatMap((one) => [one.inputTokens, one.cacheReadInputTokens, one.cacheCreationInputTokens]),
    cached: models.map((one) => one.cacheReadInputTokens),
    output: models.map((one) => one.outputTokens),
  });
}

function reader(
  translated: Translated | undefined,
  continued: boolean,
  { mcpServers, warn }: AttemptSetting,
): Plan["read"] {
  let usedUp: ClaudeLine["rate_limit_info"];
  const outcomeOf = (line: ClaudeLine): ProviderEvent[] => {
    // Its `subtype` says "success" of an API error too.
    if (!line.is_error) {
      const value = line.structured_output;
      const text = translated && value !== undefined ? JSON.stringify(translated.restore(value)) : line.result;
      return [{ type: "text", text: text ?? "" }, { type: "success" }];
    }
    const message = line.result || line.errors?.join("; ") || String(line.subtype);
    if (!usedUp) return [failed(message, line.api_error_status)];
    return [
      { type: "failure", failure: { code: "quota", message, retryAt: usedUp.resetsAt && usedUp.resetsAt * 1000 } },
    ];
  };

  return (text) => {
    const line: ClaudeLine = JSON.parse(text);
    if (line.type === "assistant") return activityOf(line);
    if (line.type === "result") return [usageOf(line, continued), ...outcomeOf(line)];
    if (line.type === "rate_limit_event") {
      usedUp = line.rate_limit_info?.status === "rejected" ? line.rate_limit_info : undefined;
    }
    if (line.subtype === "api_retry") return [notice(`retrying after status ${line.error_status}`)];
    if (line.subtype !== "init") return [];
    for (const { name, status } of line.mcp_servers ?? []) {
      if (status === "failed" && name in mcpServers)
        warn(`could not start the MCP server ${name}, and runs without it`);
    }
    return [{ type: "session", id: String(line.session_id) }];
  };
}

export const claude: Adapter = {
  command: "claude",
  commandVariables: ["CLAUDE_CODE_EXECUTABLE", "CLAUDE_CODE_PATH"],
  install: "npm install -g @anthropic-ai/claude-code",
  testedVersion: "2.1.358",
  protocols: ["anthropic"],
  login: { variables: ["CLAUDE_CODE_OAUTH_TOKEN"], file: ".claude/.credentials.json" },
  restrictsTools: true,
  continuesSessions: true,
  plan,
};
