import { existsSync } from "node:fs";
import { parseJson } from "../support/json.js";
import { readText } from "../support/text.js";

/** Below the state root. */
export const MCP_FILE = "agents/mcp/config.json";

type Texts = Record<string, string>;
export type LocalServer = { command: string; args: string[]; env: Texts };
export type RemoteServer = { url: string; transport: "http" | "sse"; headers: Texts };
export type McpServers = Record<string, LocalServer | RemoteServer>;

type Values = Record<string, string | { value: string }>;
type Listed = { command?: string; args?: string[]; env?: Values; url?: string; transport?: string; headers?: Values };

function texts(values: Values = {}): Texts {
  return mapValues(values, (one) => (typeof one === "string" ? one : one.value));
}

function mapValues<From, To>(map: Record<string, From>, change: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(map).map(([name, value]) => [name, change(value)]));
}

export function readMcpServers(file: string | undefined): McpServers {
  if (!file || !existsSync(file)) return {};
  const config = parseJson(readText(file, "the list of MCP servers"), file) as { mcp_servers?: Record<string, Listed> };
  return mapValues(config.mcp_servers ?? {}, ({ command = "", args = [], env, url, transport, headers }) =>
    url
      ? { url, transport: transport === "sse" ? "sse" : "http", headers: texts(headers) }
      : { command, args, env: texts(env) },
  );
}

/** The servers in a program's own form. */
export function mcpConfig(
  servers: McpServers,
  form: { local(server: LocalServer): object; remote(server: RemoteServer): object },
): Record<string, object> {
  return mapValues(servers, (server) => ("url" in server ? form.remote(server) : form.local(server)));
}
