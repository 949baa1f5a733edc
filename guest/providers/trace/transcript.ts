// Under a program's own login the gateway sees nothing, and a transcript lacks the instructions and settings. So the program
// is run once more, through the gateway, with the transcript's replies. That is recorded, if its tools print what they did.

import { isModelRoute, type ModelRequest, refusal, type WholeReply } from "../../meter/index.js";
import { isObject, type JsonObject, messageOf } from "../../support/index.js";
import type { Transcript } from "../provider.js";
import type { Piece } from "./pieces.js";
import type { Recording } from "./recording.js";

const isModels = ({ role, type }: JsonObject): boolean =>
  role ? role === "assistant" : !String(type).endsWith("_output");

/** What the model said without a break is one reply. */
function repliesIn(conversation: JsonObject[]): JsonObject[][] {
  const replies: JsonObject[][] = [[]];
  for (const item of conversation)
    if (isModels(item)) replies.at(-1)?.push(item);
    else replies.push([]);
  return replies.filter((items) => items.length > 0);
}

function responsesEvents(items: JsonObject[], id: string): JsonObject[] {
  return [
    { type: "response.created", response: { id } },
    ...items.map((item) => ({ type: "response.output_item.done", item })),
    { type: "response.completed", response: { id } },
  ];
}

function blockEvents(block: JsonObject, index: number): JsonObject[] {
  const { type, input, text = "", thinking = "", signature = "" } = block;
  const pieces: Record<string, [empty: JsonObject, ...deltas: JsonObject[]]> = {
    text: [{ text: "" }, { type: "text_delta", text }],
    tool_use: [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(input ?? {}) }],
    thinking: [{ thinking: "" }, { type: "thinking_delta", thinking }, { type: "signature_delta", signature }],
  };
  const [empty, ...deltas] = pieces[String(type)] ?? [];
  return [
    { type: "content_block_start", index, content_block: { ...block, ...empty } },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

function anthropicEvents(messages: JsonObject[], id: string): JsonObject[] {
  const blocks = messages.flatMap(({ content }) => content).filter(isObject);
  const [model = null, usage] = [messages[0]?.model, { input_tokens: 0, output_tokens: 0 }];
  const stop_reason = blocks.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
  return [
    { type: "message_start", message: { id, type: "message", role: "assistant", model, content: [], usage } },
    ...blocks.flatMap(blockEvents),
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
}

const resultsIn = (pieces: Piece[]): string =>
  pieces
    .flatMap(({ hash, isResult }) => (isResult ? hash : []))
    .sort()
    .join();

/** Stands in for the model, and gives a transcript's replies in their order. */
export class Reenactment {
  private readonly left: JsonObject[][];
  private readonly results: string;

  /** Throws, before any tool has run again, if the transcript has one that must not. */
  constructor(
    private readonly transcript: Transcript,
    private readonly recording: Recording,
  ) {
    const { conversation } = transcript;
    this.left = repliesIn(conversation);
    // The model never saw what follows its last reply.
    const told = Buffer.from(JSON.stringify({ input: conversation.slice(0, conversation.findLastIndex(isModels)) }));
    this.results = resultsIn(recording.reader.read("", told).pieces);
  }

  get isDone(): boolean {
    return this.left.length === 0;
  }

  /** Returns the reply, or why there can be no trace. */
  answer(asked: Pick<ModelRequest, "path" | "body">): WholeReply | string {
    try {
      const reply = isModelRoute(asked.path) ? this.next(asked) : refusal(404, "agent-compose: no model is asked");
      const copy = this.recording.copy(asked);
      copy?.write(Buffer.from(reply.text));
      copy?.end(reply.status, String(reply.headers["content-type"]));
      return reply;
    } catch (error) {
      return messageOf(error);
    }
  }

  private next({ path, body }: Pick<ModelRequest, "path" | "body">): WholeReply {
    const [items, { protocol }, { reader }] = [this.left.shift(), this.transcript, this.recording];
    if (!items) throw new Error("its transcript is not whole");
    if (this.isDone && this.results !== resultsIn(reader.read(path, body).pieces))
      throw new Error("its tools printed something else a moment later");
    const events = (protocol === "openai" ? responsesEvents : anthropicEvents)(items, `reply_${this.left.length}`);
    const text = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
    return { status: 200, headers: { "content-type": "text/event-stream" }, text };
  }
}
