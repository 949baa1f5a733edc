// A program's raw output, read again for a person: what was said, which tools were called, and what they gave.
import { isObject, type Json, type JsonObject } from "../support/index.js";

export interface TranscriptEntry {
  kind: "message" | "thought" | "tool" | "result" | "error" | "notice";
  /** A tool's name. */
  title?: string;
  text: string;
}

type Reader = (line: JsonObject) => TranscriptEntry[];

const at = (value: Json | undefined, ...path: string[]): Json | undefined =>
  path.reduce((part, key) => (isObject(part) ? part[key] : undefined), value);
const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

/** Text, blocks of text, or data. */
function textOf(value: Json | undefined): string {
  if (typeof value === "string" || value == null) return value ?? "";
  const blocks = listOf(value).map((block) => at(block, "text"));
  return blocks.length > 0 && blocks.every((text) => typeof text === "string")
    ? blocks.join("\n")
    : JSON.stringify(value, null, 2);
}

const say = (text: Json | undefined, kind: TranscriptEntry["kind"] = "message"): TranscriptEntry[] =>
  textOf(text) ? [{ kind, text: textOf(text) }] : [];
const tool = (name: Json | undefined, input: Json | undefined): TranscriptEntry => ({
  kind: "tool",
  title: textOf(name),
  text: textOf(input),
});
const result = (output: Json | undefined, hasFailed: unknown): TranscriptEntry => ({
  kind: hasFailed ? "error" : "result",
  text: textOf(output),
});

/** The content of a message, as Claude Code, Cursor and Pi print it. */
const blocksOf: Reader = ({ message }) =>
  listOf(at(message, "content"))
    .filter(isObject)
    .flatMap((block) => {
      if (block.type === "tool_use") return tool(block.name, block.input);
      if (block.type === "tool_result") return result(block.content, block.is_error);
      return at(message, "role") === "user" ? [] : [...say(block.thinking, "thought"), ...say(block.text)];
    });

const codexItem: Reader = ({ item }) => {
  if (!isObject(item)) return [];
  const hasFailed = item.status === "failed" || item.status === "declined";
  if (item.type === "agent_message" || item.type === "reasoning")
    return say(item.text, item.type === "reasoning" ? "thought" : "message");
  if (item.type === "error") return say(item.message, "notice");
  if (item.type === "command_execution")
    return [tool("command", item.command), result(item.aggregated_output, hasFailed)];
  if (item.type === "mcp_tool_call")
    return [
      tool(`${item.server}.${item.tool}`, item.arguments),
      result(at(item, "result", "content") ?? item.error, hasFailed),
    ];
  return [
    tool(item.type, item.changes ?? item.query ?? item.items),
    ...(item.status ? [result(item.status, hasFailed)] : []),
  ];
};

/** By a line's `type`. The programs' types differ, but for `tool_use`. */
const READERS: Record<string, Reader> = {
  assistant: blocksOf,
  user: blocksOf,
  "item.completed": codexItem,
  message: (line) => (line.role === "assistant" ? say(line.content) : []),
  text: ({ part }) => say(at(part, "text")),
  tool_use({ part, tool_name, parameters }) {
    if (!part) return [tool(tool_name, parameters)];
    const error = at(part, "state", "error");
    return [tool(at(part, "tool"), at(part, "state", "input")), result(error ?? at(part, "state", "output"), error)];
  },
  tool_result: ({ output, error }) => [result(at(error, "message") ?? output, error)],
  tool_call({ subtype, tool_call }) {
    const [name, call] = Object.entries(isObject(tool_call) ? tool_call : {})[0] ?? [];
    return [
      subtype === "started" ? tool(name, at(call, "args")) : result(at(call, "result"), at(call, "result", "error")),
    ];
  },
  message_end: (line) => (at(line, "message", "role") === "assistant" ? blocksOf(line) : []),
  tool_execution_start: ({ toolName, args }) => [tool(toolName, args)],
  tool_execution_end: (line) => [result(at(line, "result", "content"), line.isError)],
  "assistant.message": ({ data }) => say(at(data, "content")),
  "tool.execution_start": ({ data }) => [tool(at(data, "toolName"), at(data, "arguments"))],
  "tool.execution_complete": ({ data }) => [
    result(at(data, "result", "content") ?? at(data, "error", "message"), !at(data, "success")),
  ],
};

/** Lines that are no JSON are kept as they are, which is all that a text program prints. */
export function transcriptOf(output: string): TranscriptEntry[] {
  const entries: TranscriptEntry[] = [];
  let loose: TranscriptEntry | undefined;
  for (const text of output.split("\n")) {
    let line: Json | undefined;
    try {
      line = text.startsWith("{") ? JSON.parse(text) : undefined;
    } catch {
      // It is text, or still being written.
    }
    if (isObject(line)) {
      loose = undefined;
      if (Object.hasOwn(READERS, String(line.type))) entries.push(...(READERS[String(line.type)]?.(line) ?? []));
    } else if (loose) loose.text += `\n${text}`;
    else if (text.trim()) {
      loose = { kind: "message", text };
      entries.push(loose);
    }
  }
  return entries;
}
