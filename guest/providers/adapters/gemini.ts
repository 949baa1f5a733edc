import type { Permissions } from "../../journal/events.js";
import { accessOf } from "../../meter/protocols.js";
import type { Json } from "../../support/json.js";
import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import { mcpConfig } from "../mcp.js";
import type { AgentRequest } from "../provider.js";
import { unset } from "../variables.js";
import { anyHolds, failed, notice, reachedOutputLimit, said, spent, ToolCalls, wholePrompt } from "./common.js";
import { nearestEffort } from "./efforts.js";
import { answersIn, geminiHome, geminiSettingsFile, reachedLimit, usageInChat, wasCutOff } from "./gemini-home.js";

const READ_TOOLS = ["read_file", "read_many_files", "list_directory", "grep_search", "glob", "activate_skill"];
const EDIT_TOOLS = ["write_file", "replace"];
const THINKING_BUDGETS: Record<string, number> = { minimal: 512, low: 2048, medium: 8192, high: 24_576 };

/** A policy, since its plan mode lets itself out. */
function permissionFlags(permissions: Permissions, { file, mcpServers }: AttemptSetting): string[] {
  if (permissions === "full") return ["--approval-mode", "yolo"];
  const tools = [...READ_TOOLS, ...(permissions === "workspace-write" ? EDIT_TOOLS : [])];
  const rule = (match: string, decision: string, priority: number): string =>
    `[[rule]]\n${match}\ndecision = "${decision}"\npriority = ${priority}\n`;
  const rules = [
    rule('toolName = "*"', "deny", 900),
    rule(`toolName = ${JSON.stringify(tools)}`, "allow", 950),
    ...Object.keys(mcpServers).map((name) => rule(`toolName = "*"\nmcpName = ${JSON.stringify(name)}`, "allow", 950)),
  ];
  return [`--policy=${file("policy.toml", rules.join("\n"))}`];
}

/** It has no flag for effort. Gemini 2 takes a budget of tokens, and later models a level. */
function effortSettings(request: AgentRequest, attemptSetting: AttemptSetting): object {
  const { model, effort } = request;
  if (!effort) return {};
  if (!model) {
    attemptSetting.warn("takes an effort only with a named model, so the effort is ignored");
    return {};
  }
  const level = nearestEffort(request, { xhigh: "high", max: "high" }, attemptSetting);
  const thinkingConfig = model.startsWith("gemini-2")
    ? { thinkingBudget: THINKING_BUDGETS[level] }
    : { thinkingLevel: level.toUpperCase() };
  const override = { match: { model }, modelConfig: { generateContentConfig: { thinkingConfig } } };
  return { modelConfigs: { customOverrides: [override] } };
}

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { model, continues } = request;
  const { env, mcpServers } = attemptSetting;
  const { key, baseUrl } = accessOf("gemini", env);
  const isFull = request.permissions === "full";
  const security = {
    ...(baseUrl && { auth: { selectedType: "gemini-api-key" } }),
    ...(!isFull && { folderTrust: { enabled: true } }),
  };
  const settings = {
    general: { maxAttempts: 1, enableAutoUpdate: false },
    privacy: { usageStatisticsEnabled: false },
    security,
    ...effortSettings(request, attemptSetting),
    mcpServers: mcpConfig(mcpServers, {
      local: (server) => ({ ...server, trust: true }),
      remote: ({ url, transport, headers }) => ({ url, type: transport, headers, trust: true }),
    }),
  };
  const args = [
    "--output-format",
    "stream-json",
    "--skip-trust",
    ...permissionFlags(request.permissions, attemptSetting),
  ];
  const home = geminiHome(settings, isFull, attemptSetting);
  if (model) args.push(`--model=${model}`);
  if (continues) args.push(`--resume=${continues}`);
  return {
    args,
    env: {
      GEMINI_CLI_HOME: home,
      // Otherwise it starts itself a second time, with a larger heap.
      GEMINI_CLI_NO_RELAUNCH: "true",
      // It reads its settings before `--skip-trust` takes effect, so with no other trust it reads none of the repository's.
      ...(!isFull && unset(["GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_TRUSTED_FOLDERS_PATH"])),
      ...(baseUrl && { GOOGLE_GEMINI_BASE_URL: baseUrl, GEMINI_API_KEY: key ?? "none" }),
    },
    stdin: wholePrompt(request),
    ...reader(home, request, attemptSetting),
  };
}

interface GeminiLine {
  type?: string;
  session_id?: string;
  role?: string;
  content?: string;
  tool_name?: string;
  tool_id?: string;
  parameters?: Json;
  status?: string;
  message?: string;
  error?: { type?: string; message?: string };
  stats?: Stats & { models?: Record<string, Stats> };
}

type Stats = { total_tokens?: number; input_tokens?: number; cached?: number };

/** It exits with the HTTP status of a failed request, modulo 256, and prints that status nowhere else. */
const STATUS_BY_EXIT_CODE = new Map(
  [401, 403, 404, 408, 429, 500, 502, 503, 504].map((status) => [status % 256, status]),
);

function reader(
  home: string,
  { permissions, continues }: AgentRequest,
  { metered }: AttemptSetting,
): Pick<Plan, "read" | "finish"> {
  const tools = new ToolCalls(
    permissions,
    EDIT_TOOLS,
    /tool_not_registered|policy_violation|denied by policy|not in workspace/i,
  );
  const earlier = continues ? answersIn(home) : [];
  let isCounted = false;
  let pieces = "";
  let lastError: string | undefined;
  let failure: string | undefined;
  const wholeMessage = (): ProviderEvent[] => {
    const content = pieces;
    pieces = "";
    const line = JSON.stringify({ type: "message", role: "assistant", content });
    return content ? [{ type: "joined", line }, ...said(content)] : [];
  };
  const resultOf = ({ status, error, stats = {} }: GeminiLine): ProviderEvent[] => {
    const usage = Object.entries(stats.models ?? { "": stats }).map(
      ([model, { total_tokens = 0, input_tokens = 0, cached }]) =>
        // Only its total has the reasoning.
        spent({
          input: [input_tokens],
          cached: [cached],
          output: [total_tokens - input_tokens],
          model: model || undefined,
        }),
    );
    isCounted = Boolean(stats.total_tokens);
    if (status === "success") return [...wholeMessage(), ...usage, { type: "success" }];
    failure = error?.message ? `${error.type}: ${error.message}` : (lastError ?? "it failed, and gave no reason");
    return usage;
  };

  return {
    read(text) {
      const line: GeminiLine = JSON.parse(text);
      switch (line.type) {
        case "init":
          return [{ type: "session", id: String(line.session_id) }];
        case "message":
          if (line.role !== "assistant") return [];
          pieces += line.content ?? "";
          return [{ type: "piece" }];
        case "tool_use":
          return [
            ...wholeMessage(),
            { type: "text", text: "" },
            tools.started(line.tool_id, line.tool_name, line.parameters),
          ];
        case "tool_result":
          return tools.ended(line.tool_id, line.error);
        case "error":
          lastError = line.message;
          return [notice(String(line.message))];
        case "result":
          return resultOf(line);
        default:
          return [];
      }
    },
    finish: (exitCode) => {
      const usage = isCounted ? [] : usageInChat(home, earlier);
      if (failure) return [...usage, failed(failure, STATUS_BY_EXIT_CODE.get(exitCode ?? 0))];
      if (exitCode === 0 && !metered.includes("gemini") && reachedLimit(home)) return [...usage, reachedOutputLimit];
      return exitCode === 0 && wasCutOff(home) ? [...usage, { type: "doubt" }] : usage;
    },
  };
}

export const gemini: Adapter = {
  command: "gemini",
  install: "npm install -g @google/gemini-cli",
  testedVersion: "0.72.0",
  protocols: ["gemini"],
  login: {
    file: ".gemini/oauth_creds.json",
    hosts: ["cloudcode-pa", "oauth2", "generativelanguage"].map((name) => `${name}.googleapis.com`),
  },
  goesOwnWay: (env, named) =>
    !named &&
    (!env.GEMINI_API_KEY ||
      Boolean(env.GOOGLE_GENAI_USE_VERTEXAI || env.GOOGLE_GENAI_USE_GCA) ||
      anyHolds([geminiSettingsFile(env)], /"selectedType"\s*:\s*"(?!gemini-api-key)/)) &&
    "its protocols",
  restrictsTools: true,
  continuesSessions: true,
  isTraced: true,
  plan,
};
