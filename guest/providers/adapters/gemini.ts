import type { Permissions } from "../../journal/events.js";
import { accessOf } from "../../meter/protocols.js";
import type { Json } from "../../support/json.js";
import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import { mcpConfig } from "../mcp.js";
import type { AgentRequest } from "../provider.js";
import { cutOff, failed, nearestEffort, notice, said, spent, usedTool, wholePrompt } from "./common.js";
import { geminiHome, wasCutOff } from "./gemini-home.js";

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
function effortSettings({ model, effort }: AgentRequest, attemptSetting: AttemptSetting): object {
  if (!effort) return {};
  if (!model) {
    attemptSetting.warn("takes an effort only with a named model, so the effort is ignored");
    return {};
  }
  const level = nearestEffort(effort, { xhigh: "high", max: "high" }, attemptSetting);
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
  const settings = {
    general: { maxAttempts: 1, enableAutoUpdate: false },
    privacy: { usageStatisticsEnabled: false },
    ...(baseUrl && { security: { auth: { selectedType: "gemini-api-key" } } }),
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
  const home = geminiHome(settings, attemptSetting);
  if (model) args.push(`--model=${model}`);
  if (continues) args.push(`--resume=${continues}`);
  return {
    args,
    env: {
      GEMINI_CLI_HOME: home,
      // Otherwise it starts itself a second time, with a larger heap.
      GEMINI_CLI_NO_RELAUNCH: "true",
      ...(baseUrl && { GOOGLE_GEMINI_BASE_URL: baseUrl, GEMINI_API_KEY: key ?? "none" }),
    },
    stdin: wholePrompt(request),
    ...reader(home),
  };
}

interface GeminiLine {
  type?: string;
  session_id?: string;
  role?: string;
  content?: string;
  tool_name?: string;
  parameters?: Json;
  status?: string;
  message?: string;
  error?: { type?: string; message?: string };
  stats?: { total_tokens?: number; input_tokens?: number; cached?: number };
}

/** It exits with the HTTP status of a failed request, modulo 256, and prints that status nowhere else. */
const STATUS_BY_EXIT_CODE = new Map([401, 403, 404, 429, 500, 502, 503, 504].map((status) => [status % 256, status]));

function reader(home: string): Pick<Plan, "read" | "finish"> {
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
    // Only its total has the reasoning.
    const output = (stats.total_tokens ?? 0) - (stats.input_tokens ?? 0);
    const usage = spent({ input: [stats.input_tokens], cached: [stats.cached], output: [output] });
    if (status === "success") return [...wholeMessage(), usage, { type: "success" }];
    failure = error?.message ? `${error.type}: ${error.message}` : (lastError ?? "it failed, and gave no reason");
    return [usage];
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
          return [...wholeMessage(), { type: "text", text: "" }, usedTool(line.tool_name, line.parameters)];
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
      if (failure) return [failed(failure, STATUS_BY_EXIT_CODE.get(exitCode ?? 0))];
      return exitCode === 0 && wasCutOff(home) ? [cutOff()] : [];
    },
  };
}

export const gemini: Adapter = {
  command: "gemini",
  install: "npm install -g @google/gemini-cli",
  testedVersion: "0.72.0",
  protocols: ["gemini"],
  login: { file: ".gemini/oauth_creds.json" },
  restrictsTools: true,
  continuesSessions: true,
  plan,
};
