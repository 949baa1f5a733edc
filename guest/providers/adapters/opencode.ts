import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../meter/index.js";
import type { Wire } from "../../meter/protocols.js";
import type { Json } from "../../support/json.js";
import type { Adapter, AttemptSetting, OwnWay, Plan, ProviderEvent } from "../adapter.js";
import { mcpConfig } from "../mcp.js";
import type { AgentRequest } from "../provider.js";
import {
  anyHolds,
  builtInServices,
  cannotHold,
  cutOff,
  type Endpoint,
  endpointFor,
  failed,
  KEY_VARIABLE,
  promptWithSchema,
  reachedOutputLimit,
  said,
  spent,
  ToolCalls,
} from "./common.js";
import { nearestEffort } from "./efforts.js";
import { serviceKeysFor } from "./login-keys.js";
import { foldersDownTo, inRepository, sets, withInstructions } from "./repository.js";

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

/** Its built-in services, as they are, but for their address. */
function builtInConfig(attemptSetting: AttemptSetting): object {
  const entries = builtInServices(attemptSetting).map(({ name, protocol, baseUrl, key }) => [
    name,
    { options: { baseURL: baseUrl + (protocol === "openai" ? "" : CLIENTS[protocol].path), apiKey: key } },
  ]);
  return Object.fromEntries(entries);
}

function configFiles(env: Environment, { cwd, permissions }: AgentRequest): string[] {
  const dirs = [
    join(env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode"),
    ...(permissions === "full" ? foldersDownTo(cwd) : []),
  ];
  const configs = dirs.flatMap((dir) =>
    ["opencode.json", "opencode.jsonc", "config.json"].map((name) => join(dir, name)),
  );
  return [...configs, env.OPENCODE_CONFIG ?? ""];
}

function goesOwnWay(env: Environment, named: boolean, request: AgentRequest): OwnWay {
  const logins = join(env.XDG_DATA_HOME || join(homedir(), ".local/share"), "opencode/auth.json");
  return (
    !named &&
    (anyHolds(configFiles(env, request), /"baseURL"/) || anyHolds([logins], /"(openai|anthropic|google)"/)) &&
    "all protocols"
  );
}

/** With no rules it writes, in its plan mode too. */
function permissionRules({ permissions }: AgentRequest, { mcpServers }: AttemptSetting): string {
  const tools = ["read", "grep", "glob", "list", "skill", ...Object.keys(mcpServers).map((name) => `${name}_*`)];
  if (permissions === "workspace-write") tools.push("edit");
  return JSON.stringify({ "*": "deny", ...Object.fromEntries(tools.map((tool) => [tool, "allow"])) });
}

/** One of its two loaders of plugins heeds no switch. */
function refuseRepositoryPlugins({ cwd, permissions }: AgentRequest): void {
  if (permissions === "full") return;
  const configs = ["", ".opencode/"].flatMap((dir) => [`${dir}opencode.json`, `${dir}opencode.jsonc`]);
  const [found] = [
    ...inRepository(cwd, [".opencode/plugin", ".opencode/plugins"]),
    ...inRepository(cwd, configs).filter((file) => sets(file, ["plugin", "plugins"])),
  ];
  if (found) throw cannotHold(permissions, ` beside the plugins of ${found}`);
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  refuseRepositoryPlugins(request);
  const { effort, continues, permissions } = request;
  const systemPrompt =
    permissions === "full" ? request.systemPrompt : withInstructions(request, ["AGENTS.md", "CLAUDE.md"]);
  const { file, mcpServers } = attemptSetting;
  const endpoint = endpointFor(request.model, attemptSetting);
  const config = {
    provider: endpoint ? providerConfig(endpoint) : builtInConfig(attemptSetting),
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
  if (effort) args.push("--variant", `${nearestEffort(request, {}, attemptSetting)}`);
  if (continues) args.push(`--session=${continues}`);
  if (permissions === "full") args.push("--auto");
  return {
    args,
    loginKeys: endpoint ? [] : serviceKeysFor(model, configFiles(attemptSetting.env, request)),
    env: {
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
      // Calls that start together race to make the tables of a shared one.
      OPENCODE_DB: join(attemptSetting.sessionDir(), "opencode.db"),
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      ...(permissions !== "full" && {
        OPENCODE_PERMISSION: permissionRules(request, attemptSetting),
        OPENCODE_DISABLE_PROJECT_CONFIG: "1",
      }),
      ...(endpoint && { OPENCODE_DISABLE_MODELS_FETCH: "1", [KEY_VARIABLE]: endpoint.key }),
    },
    stdin: promptWithSchema(request),
    read: reader(request),
  };
}

interface OpencodeLine {
  type?: string;
  sessionID?: string;
  error?: { name?: string; data?: { message?: string; statusCode?: number; responseBody?: string } };
  part?: {
    text?: string;
    tool?: string;
    state?: { input?: Json; error?: string };
    reason?: string;
    tokens?: { input?: number; output?: number; reasoning?: number; cache?: { read?: number; write?: number } };
  };
}

function stepEnd({ reason, tokens = {} }: NonNullable<OpencodeLine["part"]>): ProviderEvent[] {
  const { input, output, reasoning, cache } = tokens;
  const usage = spent({
    input: [input, cache?.read, cache?.write],
    cached: [cache?.read],
    written: [cache?.write],
    output: [output, reasoning],
  });
  if (reason === "stop") return [usage, { type: "success" }];
  if (reason === "length") return [usage, reachedOutputLimit];
  // After a stream that ends early it asks again without end.
  return reason === "unknown" ? [usage, cutOff(true)] : [usage];
}

function reader({ permissions }: AgentRequest): Plan["read"] {
  const tools = new ToolCalls(
    permissions,
    ["write", "edit", "apply_patch"],
    /unavailable tool|specified a rule|rejected permission/,
  );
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
        return [tools.started(0, part.tool, part.state?.input), ...tools.ended(0, part.state?.error)];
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
  retriesByItself: true,
  goesOwnWay,
  continuesSessions: true,
  isTraced: true,
  takesDefaultModel: true,
  plan,
};
