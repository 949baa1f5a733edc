import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../meter/index.js";
import { accessOf } from "../../meter/protocols.js";
import { isFile, jsonOrNothing, PROGRAM_KEYS, readText } from "../../support/index.js";
import type { Json, JsonObject } from "../../support/json.js";
import type { Adapter, AttemptSetting, OwnWay, Plan, ProviderEvent } from "../adapter.js";
import { mcpConfig } from "../mcp.js";
import type { AgentRequest } from "../provider.js";
import { type Translated, withObjectRoot } from "../schema/strict.js";
import { anyHolds, asText, failed, notice, promptWithSchema, spent, ToolCalls } from "./common.js";
import { nearestEffort } from "./efforts.js";
import { withInstructions } from "./repository.js";

const READ_TOOLS = ["Read", "Grep", "Glob", "Skill"];
const EDIT_TOOLS = ["Edit", "Write", "NotebookEdit"];
const REFUSED = /No such tool available|permission to use|requested permissions|permission for this|has been denied/i;
const PROJECT_SETTINGS = [".claude/settings.json", ".claude/settings.local.json"];
const ANSWER_TOOL = "StructuredOutput";
// The schema is one argument, and Linux allows those 128 KB.
const MAX_SCHEMA_BYTES = 100_000;

function permissionFlags(
  { permissions, roleTools }: AgentRequest,
  { inContainer, mcpServers }: AttemptSetting,
): string[] {
  const ofRole = roleTools?.only?.map((tool) => tool.replace(/\(.*/, ""));
  const allowing = (mode: string, tools: string[]): string[] => {
    const allowed = [...tools, ...Object.keys(mcpServers).map((name) => `mcp__${name}`)];
    return ["--permission-mode", mode, `--allowedTools=${allowed.join(",")}`];
  };
  if (permissions === "full") {
    // It refuses its skip flag as root, unless it is told that it is in a sandbox. On the host that would be a lie.
    const refusesSkip = process.getuid?.() === 0 && !inContainer;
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

/** Of a repository's settings, only what it forbids is kept. */
function withoutRepository({ cwd }: AgentRequest, { file }: AttemptSetting): string[] {
  const deny = PROJECT_SETTINGS.flatMap((name) => {
    const path = join(cwd, name);
    const rules = Object(isFile(path) && jsonOrNothing(readText(path, "Claude's settings"))).permissions?.deny;
    // A path with one slash starts from the file that has the rule.
    return Array.isArray(rules) ? rules.map((rule) => String(rule).replace(/^((?:Read|Edit)\()\/(?!\/)/, "$1./")) : [];
  });
  const kept =
    deny.length > 0 ? [`--settings=${file("settings.json", JSON.stringify({ permissions: { deny } }))}`] : [];
  return ["--setting-sources=user", ...kept];
}

function goesOwnWay(env: Environment, _named: boolean, { cwd, permissions }: AgentRequest): OwnWay {
  const users = join(env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "settings.json");
  const projects = permissions === "full" ? PROJECT_SETTINGS.map((name) => join(cwd, name)) : [];
  // An endpoint with no key is asked with the login.
  const isOwn =
    !accessOf("anthropic", env).key ||
    anyHolds([users, ...projects], /"(ANTHROPIC_(BASE_URL|API_KEY|AUTH_TOKEN)|apiKeyHelper)"/);
  return isOwn && "its protocols";
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { model, effort, schema, continues } = request;
  const isFull = request.permissions === "full";
  const systemPrompt = isFull
    ? request.systemPrompt
    : withInstructions(request, ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"]);
  const { env, file, mcpServers } = attemptSetting;
  const args = ["-p", "--output-format", "stream-json", "--verbose", ...permissionFlags(request, attemptSetting)];
  if (request.roleTools?.never?.length) args.push(`--disallowedTools=${request.roleTools.never.join(",")}`);
  if (!isFull) args.push(...withoutRepository(request, attemptSetting));
  if (model) args.push(`--model=${model}`);
  if (effort) args.push(`--effort=${nearestEffort(request, { minimal: "low" }, attemptSetting)}`);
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
    // Its settings can send it to Bedrock or Foundry.
    loginKeys: [...PROGRAM_KEYS.claude, "AWS_BEARER_TOKEN_BEDROCK"],
    env: {
      ANTHROPIC_BASE_URL: accessOf("anthropic", env).baseUrl,
      ...(attemptSetting.metered.includes("anthropic") && { CLAUDE_CODE_OAUTH_TOKEN: undefined }),
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      // A helper that ends after the answer gets a remark, which then stands in the answer's place.
      CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
      // By itself it retries even a bad key for three minutes.
      CLAUDE_CODE_MAX_RETRIES: env.CLAUDE_CODE_MAX_RETRIES ?? "0",
      ...(attemptSetting.inContainer && { IS_SANDBOX: "1" }),
    },
    stdin: translated ? asText(request.prompt) : promptWithSchema(request),
    ...withTranscript(reader(translated, request, attemptSetting), request, attemptSetting),
  };
}

/** What it prints has each reply and each tool's result. That is kept only where the gateway does not see them. */
function withTranscript(
  read: Plan["read"],
  { keepsTrace }: AgentRequest,
  { metered }: AttemptSetting,
): Pick<Plan, "read" | "transcript"> {
  if (!keepsTrace || metered.includes("anthropic")) return { read };
  const conversation: JsonObject[] = [];
  let isWhole = true;
  return {
    read(text) {
      const { type, subtype, message } = JSON.parse(text);
      if (type === "assistant" || type === "user") conversation.push(message);
      if (String(subtype).includes("compact")) isWhole = false;
      return read(text);
    },
    transcript: () => (isWhole ? { protocol: "anthropic", conversation } : undefined),
  };
}

type Counts = Partial<
  Record<"inputTokens" | "cacheReadInputTokens" | "cacheCreationInputTokens" | "outputTokens", number>
>;
type WireCounts = Partial<Record<`${"input" | "cache_read_input" | "cache_creation_input" | "output"}_tokens`, number>>;

interface Block {
  type?: string;
  id?: string;
  text?: string;
  name?: string;
  input?: Json;
  tool_use_id?: string;
  is_error?: boolean;
  content?: Json;
}

interface ClaudeLine {
  type?: string;
  subtype?: string;
  session_id?: string;
  mcp_servers?: { name: string; status?: string }[];
  message?: { id?: string; model?: string; content?: Block[]; usage?: WireCounts };
  /** Set for what a helper does. */
  parent_tool_use_id?: string | null;
  error_status?: number;
  rate_limit_info?: { status?: string; resetsAt?: number };
  is_error?: boolean;
  api_error_status?: number | null;
  result?: string;
  errors?: string[];
  structured_output?: Json;
  modelUsage?: Record<string, Counts>;
  usage?: WireCounts;
}

const countsOf = (usage: WireCounts = {}): Counts => ({
  inputTokens: usage.input_tokens,
  cacheReadInputTokens: usage.cache_read_input_tokens,
  cacheCreationInputTokens: usage.cache_creation_input_tokens,
  outputTokens: usage.output_tokens,
});

/** Each message tells its input as it comes. Its output is told only at the end, with what no message showed. */
function usageReader(continued: boolean): (line: ClaudeLine) => ProviderEvent[] {
  const told = new Map<string, Counts>();
  const ids = new Set<unknown>();
  /** `total` is the model's so far. */
  const advance = (model: string, total: (name: keyof Counts, before: number) => number): ProviderEvent => {
    const before = told.get(model) ?? {};
    told.set(model, before);
    const more = (name: keyof Counts): number => {
      const added = Math.max(total(name, before[name] ?? 0) - (before[name] ?? 0), 0);
      before[name] = (before[name] ?? 0) + added;
      return added;
    };
    const [cached, written] = [more("cacheReadInputTokens"), more("cacheCreationInputTokens")];
    return spent({
      input: [more("inputTokens"), cached, written],
      cached: [cached],
      written: [written],
      output: [more("outputTokens")],
      model: model || undefined,
    });
  };
  let main = "";
  return ({ type, message, modelUsage = {}, usage, parent_tool_use_id }) => {
    if (type === "assistant") {
      // A message is printed once for each of its blocks.
      if (!message?.model || ids.has(message.id)) return [];
      ids.add(message.id);
      if (!parent_tool_use_id) main = message.model;
      return [advance(message.model, (name, before) => before + (countsOf(message.usage)[name] ?? 0))];
    }
    // `modelUsage` is the fuller count, but covers the whole session, whose earlier launches were counted already.
    const totals = continued ? [[main, countsOf(usage)] as const] : Object.entries(modelUsage);
    // There a model has the name that was asked for, which may lack the date or carry a suffix such as [1m].
    const stem = (name: string): string => name.replace(/(-\d{8})?(\[.*\])?$/, "");
    const named = totals.map(
      ([asked, counts]) =>
        [
          [...told.keys()].find((one) => stem(one) === stem(asked)) ?? (totals.length === 1 && main ? main : asked),
          counts,
        ] as const,
    );
    return named
      .sort(([a], [b]) => Number(a === main) - Number(b === main))
      .map(([model, counts]) => advance(model, (name) => counts[name] ?? 0));
  };
}

function reader(
  translated: Translated | undefined,
  { continues, permissions }: AgentRequest,
  { mcpServers, warn }: AttemptSetting,
): Plan["read"] {
  const usageOf = usageReader(Boolean(continues));
  const tools = new ToolCalls(permissions, EDIT_TOOLS, REFUSED);
  // At the output limit it has the model go on, and its result is then the last piece alone.
  let [earlierPieces, piece] = ["", ""];
  const ofModel = ({ type, id, text, name, input }: Block, isMain: boolean): ProviderEvent[] => {
    if (type === "tool_use" && name !== ANSWER_TOOL) return [tools.started(id, name, input)];
    if (type !== "text" || !text) return [];
    if (isMain) piece += text;
    return [{ type: "activity", activity: { kind: "message", text } }];
  };
  const ofProgram = ({ text = "", tool_use_id, is_error, content }: Block, isMain: boolean): ProviderEvent[] => {
    const goesOn = text.startsWith("Output token limit hit") && !text.includes("in pieces");
    if (isMain) [earlierPieces, piece] = [goesOn ? earlierPieces + piece : "", ""];
    return tools.ended(tool_use_id, is_error && content);
  };
  let usedUp: ClaudeLine["rate_limit_info"];
  const outcomeOf = (line: ClaudeLine): ProviderEvent[] => {
    // Its `subtype` says "success" of an API error too.
    if (!line.is_error) {
      const value = line.structured_output;
      const text =
        translated && value !== undefined
          ? JSON.stringify(translated.restore(value))
          : earlierPieces + (line.result ?? "");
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
    const { type, message, parent_tool_use_id: parent } = line;
    if (message?.model === "<synthetic>") return []; // An error, dressed as the model's words.
    if (type === "assistant")
      return [...usageOf(line), ...(message?.content ?? []).flatMap((block) => ofModel(block, !parent))];
    if (type === "user") return (message?.content ?? []).flatMap((block) => ofProgram(block, !parent));
    if (type === "result") return [...usageOf(line), ...outcomeOf(line)];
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
  login: {
    variables: ["CLAUDE_CODE_OAUTH_TOKEN"],
    file: ".claude/.credentials.json",
    hosts: ["api.anthropic.com", "platform.claude.com"],
    token: { variable: "CLAUDE_CODE_OAUTH_TOKEN", command: "claude setup-token" },
  },
  goesOwnWay,
  restrictsTools: true,
  continuesSessions: true,
  isTraced: true,
  plan,
};
