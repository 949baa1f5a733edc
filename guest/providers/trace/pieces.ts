// Takes a request apart into the pieces that are compared: its settings, each message, and each tool's result.

import { createHash } from "node:crypto";
import {
  canonicalJson,
  clip,
  isObject,
  type Json,
  type JsonObject,
  jsonOrNothing,
  oneLine,
} from "../../support/index.js";
import { IGNORED_FIELDS, OUR_FOLDERS, onlyCommandOf, type ProgramRules } from "./ignored.js";
import { ANY_PLACES, movingPaths } from "./places.js";
import { NoTrace, type Places } from "./trace.js";

export interface Piece {
  hash: string;
  /** What to tell a person if this is the first piece that differs. */
  difference: string;
  isResult?: boolean;
}

interface ToolCall {
  name: string;
  input: Json;
}

const CONVERSATIONS = ["input", "messages", "contents"];
const TEXT_FIELDS = ["text", "output", "content", "error"];

const hashOf = (value: Json): string =>
  createHash("sha256").update(canonicalJson(value)).digest("base64url").slice(0, 22);
const listOf = (value: Json | undefined): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);
const without = (value: JsonObject, names: string[]): JsonObject =>
  Object.fromEntries(Object.entries(value).filter(([name]) => !names.includes(name)));

function mapTexts(value: Json, change: (text: string, field: string) => string, field: string = "text"): Json {
  if (typeof value === "string") return change(value, field);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change, field));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, mapTexts(child, change, name)]));
}

/** Returns a tool call by its id, in the form of any protocol. */
function callIn(part: JsonObject): [id: Json | undefined, call: ToolCall] | undefined {
  const { type, name, input, functionCall: gemini, function: chat } = part;
  const parsed = (text: Json | undefined): Json => jsonOrNothing(String(text)) ?? String(text);
  if (type === "function_call") return [part.call_id, { name: String(name), input: parsed(part.arguments) }];
  if (type === "custom_tool_call" || type === "tool_use")
    return [part.call_id ?? part.id, { name: String(name), input: input ?? null }];
  if (isObject(gemini)) return [gemini.id ?? gemini.name, { name: String(gemini.name), input: gemini.args ?? null }];
  return isObject(chat) ? [part.id, { name: String(chat.name), input: parsed(chat.arguments) }] : undefined;
}

function resultIn(part: JsonObject): [id: Json | undefined, output: Json] | undefined {
  const { type, role, functionResponse: gemini, content = null, is_error = false } = part;
  if (String(type).endsWith("_call_output")) return [part.call_id, part.output ?? null];
  if (type === "tool_result") return [part.tool_use_id, { content, is_error }];
  if (isObject(gemini)) return [gemini.id ?? gemini.name, without(gemini, IGNORED_FIELDS.part)];
  return role === "tool" ? [part.tool_call_id, content] : undefined;
}

/** Returns a message and each of its parts, as objects of their own. */
function partsOf(message: JsonObject): JsonObject[] {
  if (resultIn(message)) return [message];
  const lists = ["content", "parts", "tool_calls"].filter((name) => Array.isArray(message[name]));
  return [without(message, lists), ...lists.flatMap((name) => listOf(message[name]))];
}

function textOfCall({ name, input }: ToolCall): string {
  const command = isObject(input) ? input.cmd : onlyCommandOf(String(input)).cmd;
  return clip(oneLine(String(command ?? `${name} ${typeof input === "string" ? input : JSON.stringify(input)}`)), 200);
}

/** Reads the requests of one launch. */
export class RequestReader {
  private readonly withoutPlaces: (text: string) => string;

  constructor(
    private readonly rules: ProgramRules,
    places: Places,
    private readonly cwd: string,
  ) {
    this.withoutPlaces = movingPaths(places, ANY_PLACES);
  }

  /** Throws `NoTrace` for one that shows a tool's use which cannot be repeated. */
  read(path: string, body: Buffer | undefined): { hash: string; pieces: Piece[] } {
    const request = body?.length ? jsonOrNothing(body.toString()) : {};
    if (!isObject(request)) throw new NoTrace("a request could not be read");
    const { model = null, tools = null, ...rest } = without(request, IGNORED_FIELDS.request);
    const settings = without(rest, CONVERSATIONS);
    const pieces: Piece[] = [
      { hash: hashOf([path, model]), difference: `its model is now ${clip(String(model ?? path), 200)}` },
      { hash: hashOf(this.outsideResults(tools)), difference: "its tools have changed" },
      { hash: hashOf(this.outsideResults(settings)), difference: "its instructions or settings have changed" },
    ];
    const calls = new Map<Json | undefined, ToolCall[]>();
    for (const name of CONVERSATIONS) {
      const conversation = rest[name];
      const messages = Array.isArray(conversation) ? conversation : [conversation ?? null];
      for (const message of messages)
        for (const part of partsOf(isObject(message) ? message : { message })) pieces.push(this.pieceOf(part, calls));
    }
    return { hash: hashOf(inOrder(pieces)), pieces };
  }

  /** `calls` are those that still wait for their result. Gemini's protocol may give them no ids. */
  private pieceOf(part: JsonObject, calls: Map<Json | undefined, ToolCall[]>): Piece {
    const [called, result] = [callIn(part), resultIn(part)];
    if (called) calls.set(called[0], [...(calls.get(called[0]) ?? []), called[1]]);
    if (!result) {
      const counted = called ? { ...called[1] } : without(part, IGNORED_FIELDS.part);
      return { hash: hashOf(this.outsideResults(counted)), difference: "its instructions have changed" };
    }
    const [id, output] = result;
    const call = calls.get(id)?.shift();
    const tool = call && Object.hasOwn(this.rules.tools, call.name) ? this.rules.tools[call.name] : undefined;
    if (!call || !tool) throw new NoTrace(`it used the tool ${clip(call?.name ?? "of another", 100)}`);
    const use = { input: call.input, cwd: this.cwd, withoutPlaces: this.withoutPlaces };
    let position = 0;
    const counted = mapTexts(output, (text, field) =>
      TEXT_FIELDS.includes(field) ? tool(text, { ...use, position: position++ }) : text,
    );
    const hash = hashOf([this.outsideResults({ ...call }), counted]);
    return { hash, difference: `${textOfCall(call)} now prints something else`, isResult: true };
  }

  private outsideResults(value: Json): Json {
    return mapTexts(value, (text) => {
      const kept = this.rules.texts.reduce((rest, pattern) => {
        const [start, end] = pattern.exec(rest)?.indices?.[1] ?? [0, 0];
        return rest.slice(0, start) + rest.slice(end);
      }, text);
      return this.withoutPlaces(kept.replace(OUR_FOLDERS, ""));
    });
  }
}

/** Tools that run side by side may end in any order. Each result's hash has its call in it. */
function inOrder(pieces: Piece[]): string[] {
  const runs: string[][] = [];
  pieces.forEach(({ hash, isResult }, at) => {
    if (isResult && pieces[at - 1]?.isResult) runs.at(-1)?.push(hash);
    else runs.push([hash]);
  });
  return runs.flatMap((run) => run.sort());
}
