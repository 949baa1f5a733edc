import { randomUUID } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { Permissions } from "../../journal/events.js";
import type { Environment } from "../../meter/index.js";
import { accessOf } from "../../meter/protocols.js";
import { bundlePath, isFile, PROGRAM_KEYS, readText } from "../../support/index.js";
import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import { providerEvents } from "../events.js";
import type { AgentRequest } from "../provider.js";
import { withSchemaInstructions } from "../schema/prompt.js";
import { restoredText, strictSchema, type Translated } from "../schema/strict.js";
import { codexHome, configNamesEndpoint, unknownCodexModels } from "./codex-models.js";
import { codexUsage, Rollout } from "./codex-rollout.js";
import { sandboxTrouble } from "./codex-sandbox.js";
import { cannotHold, failed, notice, said, warnOfMcpServers, withSystemPrompt } from "./common.js";
import { nearestEffort } from "./efforts.js";
import { keysNamedIn } from "./login-keys.js";
import { foldersDownTo, withInstructions } from "./repository.js";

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
    return `mcp_servers.${toml(name)}=${toml({ ...reach, default_tools_approval_mode: "approve", required: true })}`;
  });
}

/** Codex's own sandbox needs user namespaces, which a container does not have. */
function sandboxFlags(permissions: Permissions, { inContainer, confined, warn }: AttemptSetting): string[] {
  if (inContainer && permissions === "workspace-write") throw cannotHold(permissions, " in a container");
  if (permissions !== "full" && !confined) {
    if (inContainer) warn("is read-only through its own sandbox, in which commands fail inside most containers");
    return ["--sandbox", permissions];
  }
  return ["--dangerously-bypass-approvals-and-sandbox"];
}

/** The profile that the user's own arguments name, and the other arguments. */
function ownProfile(args: string[] = []): { name?: string; others: string[] } {
  const at = args.findIndex((arg) => /^(-p|--profile)(=|$)/.test(arg));
  if (at === -1) return { others: args };
  const joined = args[at]?.split("=")[1];
  return { name: joined ?? args[at + 1], others: args.toSpliced(at, joined ? 1 : 2) };
}

/**
 * Every user of a machine can read a program's arguments, so these settings go into a profile. Codex takes one
 * alone, so it has the user's own in it. There is none where that one is no file.
 */
function profileWith(
  systemPrompt: string,
  { program }: AgentRequest,
  attemptSetting: AttemptSetting,
): Pick<Plan, "args" | "configured"> | undefined {
  const fileOf = (name: string): string => join(codexHome(attemptSetting.env), `${name}.config.toml`);
  const { name, others } = ownProfile(program?.args);
  if (name && !isFile(fileOf(name))) return undefined;
  const theirs = name
    ? readText(fileOf(name), "Codex's profile").replace(/^(?=\s*developer_instructions\s*=)/m, "replaced.")
    : "";
  const ours = `agent-compose-${randomUUID()}`;
  const settings = [
    ...(systemPrompt ? [`developer_instructions=${toml(systemPrompt)}`] : []),
    ...mcpSettings(attemptSetting),
  ];
  attemptSetting.fileAt(fileOf(ours), [...settings, theirs].join("\n"));
  return { args: ["-p", ours], configured: others };
}

/** The folders whose `.codex` would be loaded if the user has ever trusted them. */
function foldersToDistrust({ cwd, permissions }: AgentRequest, env: Environment): string[] {
  const folders = permissions === "full" ? [] : foldersDownTo(cwd);
  const hasSettings = folders.some((dir) => existsSync(join(dir, ".codex")) && join(dir, ".codex") !== codexHome(env));
  return hasSettings ? [...new Set(folders.flatMap((dir) => [dir, realpathSync(dir)]))] : [];
}

/** Its settings name the variable of another service's key as `env_key`. That of Bedrock is built in. */
function loginKeysOf({ program }: AgentRequest, { env }: AttemptSetting): string[] {
  const { name } = ownProfile(program?.args);
  const files = ["config.toml", ...(name ? [`${name}.config.toml`] : [])].map((file) => join(codexHome(env), file));
  const named = keysNamedIn(files, program?.args);
  return [...PROGRAM_KEYS.codex, "AWS_BEARER_TOKEN_BEDROCK", ...named];
}

/** Ripgrep prints files in the order in which its threads finish, so the first lines of a search would never be the same twice. */
function searchOrder({ keepsTrace, recheck }: AgentRequest, { env }: AttemptSetting): Environment {
  return (keepsTrace || recheck) && !env.RIPGREP_CONFIG_PATH ? { RIPGREP_CONFIG_PATH: bundlePath("ripgreprc") } : {};
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { model, effort, schema, continues, permissions } = request;
  const { env } = attemptSetting;
  const { key, baseUrl } = accessOf("openai", attemptSetting.env);
  const settings = ['approval_policy="never"', "analytics.enabled=false", "check_for_update_on_startup=false"];
  settings.push("allow_login_shell=false"); // A login shell would reset the PATH that shell() has.
  const more = {
    request_max_retries: 0,
    stream_max_retries: 0,
    env_http_headers: { "OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT" },
    ...(key && { env_key: "CODEX_API_KEY" }),
  };
  if (baseUrl) settings.push(...codexEndpointSettings(baseUrl, more));
  if (effort)
    settings.push(`model_reasoning_effort=${toml(nearestEffort(request, { minimal: "low" }, attemptSetting))}`);
  const distrusted = foldersToDistrust(request, env).map((dir) => [dir, { trust_level: "untrusted" }]);
  if (distrusted.length > 0) settings.push(`projects=${toml(Object.fromEntries(distrusted))}`);
  const systemPrompt =
    distrusted.length > 0 ? withInstructions(request, ["AGENTS.override.md", "AGENTS.md"]) : request.systemPrompt;
  const profile = profileWith(systemPrompt, request, attemptSetting);
  if (!profile) warnOfMcpServers(attemptSetting);
  const args = [
    "--json",
    "--skip-git-repo-check",
    ...(profile?.args ?? []),
    ...sandboxFlags(request.permissions, attemptSetting),
  ];
  // Left on, these clone a catalogue at every start and wait for ever for a network that is down.
  args.push("--disable", "plugins", "--disable", "unbounded_connection_retries");
  // Under ChatGPT's login, its apps would be fetched from there.
  if (request.recheck) args.push("--disable", "apps");
  args.push(...settings.flatMap((setting) => ["-c", setting]));
  if (model) args.push(`--model=${model}`);
  const strict = schema && strictSchema(schema);
  if (strict) args.push("--output-schema", attemptSetting.file("schema.json", JSON.stringify(strict.schema)));
  if (continues) args.push("resume", continues);
  const prompt = schema && !strict ? withSchemaInstructions(request.prompt, schema) : request.prompt;
  const wider = permissions === "read-only" && !attemptSetting.inContainer ? "workspace-write" : "full";
  const follow = (thread: string): Rollout =>
    new Rollout(codexHome(env), thread, permissions === "full" ? undefined : wider, () =>
      attemptSetting.confined
        ? undefined
        : sandboxTrouble({ ...request.program, command: attemptSetting.command }, env),
    );
  return {
    args: [...args, "-"],
    configured: profile?.configured,
    loginKeys: attemptSetting.metered.includes("openai") ? [] : loginKeysOf(request, attemptSetting),
    env: { ...(key && { CODEX_API_KEY: key }), ...searchOrder(request, attemptSetting) },
    stdin: profile ? prompt : withSystemPrompt(prompt, { ...request, systemPrompt }),
    ...reader(strict, follow, continues),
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

function reader(
  strict: Translated | undefined,
  follow: (thread: string) => Rollout,
  continues?: string,
): Pick<Plan, "read" | "finish" | "transcript"> {
  let rollout = continues ? follow(continues) : undefined;
  rollout?.news(); // Those of earlier launches were told then.
  let ofTurn: CodexLine["usage"];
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

  const eventsOf = (text: string): ProviderEvent[] => {
    const { type, usage, ...line }: CodexLine = JSON.parse(text);
    switch (type) {
      case "thread.started":
        rollout ??= follow(String(line.thread_id));
        return [{ type: "session", id: String(line.thread_id) }];
      case "item.started":
      case "item.completed":
        return itemEvents(line.item ?? {}, type === "item.completed");
      case "error": // Printed while it retries; only `turn.failed` is final.
        return [notice(String(line.message))];
      case "turn.failed":
        return [failed(line.error?.message)];
      case "turn.completed":
        ofTurn = usage;
        return [{ type: "success" }];
      default:
        return [];
    }
  };
  const news = (): ProviderEvent[] => providerEvents(() => rollout?.news() ?? []);
  return {
    read: (text) => [...eventsOf(text), ...news()],
    finish: () => [...news(), ...(rollout?.hasCounted ? [] : [codexUsage(ofTurn)])],
    transcript: () => rollout?.transcript(),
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
  login: { file: ".codex/auth.json", hosts: ["chatgpt.com", "auth.openai.com", "api.openai.com"] },
  goesOwnWay: (env, named, { program }) =>
    !named &&
    (configNamesEndpoint(env) ||
      /(^| )(-p|--profile|--oss)\b|model_provider|base_url/.test(program?.args?.join(" ") ?? "")) &&
    "all protocols",
  continuesSessions: true,
  isTraced: true,
  takesDefaultModel: true,
  plan,
};
