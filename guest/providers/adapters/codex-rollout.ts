import { closeSync, existsSync, fstatSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import type { Permissions } from "../../journal/events.js";
import { dayOf } from "../../meter/index.js";
import {
  clip,
  type Json,
  type JsonObject,
  jsonOrNothing,
  LineSplitter,
  MB,
  MINUTE,
  oneLine,
  readText,
} from "../../support/index.js";
import type { ProviderEvent } from "../adapter.js";
import type { Transcript } from "../provider.js";
import { SANDBOX_COMPLAINT, SANDBOX_REMEDY } from "./codex-sandbox.js";
import { spent, usedTool } from "./common.js";

const MAX_LINE_BYTES = 64 * MB;
const COMMAND_LENGTH = 500;
const BLOCKED = /[^\n"\\]*(Read-only file system|Permission denied|Operation not permitted)/;
const FAILED = /exited with code [1-9]|exit_code\\?": ?[1-9]/;

type Counts = Partial<Record<`${"input" | "cached_input" | "cache_write_input" | "output" | "total"}_tokens`, number>>;

interface RolloutLine {
  type?: string;
  payload?: {
    type?: string;
    model?: string;
    call_id?: string;
    /** JSON text, in a function's call. */
    arguments?: string;
    /** A custom tool has this in its place. */
    input?: string;
    output?: Json;
    info?: { total_token_usage?: Counts; last_token_usage?: Counts };
  };
}

function commandOf({ arguments: given = "", input }: NonNullable<RolloutLine["payload"]>): string {
  const { cmd, command = cmd } = Object(jsonOrNothing(given));
  return [command ?? input ?? given].flat().join(" ");
}

export function codexUsage(counts: Counts = {}, model?: string): ProviderEvent {
  const {
    input_tokens: input,
    cached_input_tokens: cached,
    cache_write_input_tokens: written,
    output_tokens: output,
  } = counts;
  return spent({ input: [input], cached: [cached], written: [written], output: [output], model });
}

/** A thread's id begins with the time at which it began, and its file is in that day's folder. */
function fileOf(home: string, thread: string): string | undefined {
  const [, high, low] = /^([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f-]+$/.exec(thread) ?? [];
  if (!high) return undefined;
  const began = Number.parseInt(high + low, 16);
  const dirs = [began, began + MINUTE].map((at) => join(home, "sessions", ...dayOf(at).split("-"))).filter(existsSync);
  return dirs.flatMap((dir) =>
    readdirSync(dir)
      .filter((name) => name.endsWith(`${thread}.jsonl`))
      .map((name) => join(dir, name)),
  )[0];
}

/** Codex's own record of a thread. It alone has the model, each request's tokens, and what the sandbox refused. */
export class Rollout {
  hasCounted = false;
  private readonly lines = new LineSplitter(MAX_LINE_BYTES);
  private file?: string;
  private offset = 0;
  private model?: string;
  private total?: number;
  /** What each tool call that has no output yet was to do. */
  private readonly commands = new Map<string | undefined, string>();

  constructor(
    private readonly home: string,
    private readonly thread: string,
    /** The level that would allow a command which the sandbox refuses. None, where there is no sandbox. */
    private readonly needs: Permissions | undefined,
    /** Returns why the sandbox can start no command, if it cannot. */
    private readonly sandboxTrouble: () => string | undefined,
  ) {}

  /** What has been added since it was last read. */
  news(): ProviderEvent[] {
    this.file ??= fileOf(this.home, this.thread);
    if (!this.file || !existsSync(this.file)) return [];
    const fd = openSync(this.file, "r");
    try {
      const added = Buffer.alloc(Math.max(fstatSync(fd).size - this.offset, 0));
      const count = readSync(fd, added, 0, added.length, this.offset);
      this.offset += count;
      return this.lines.push(added.subarray(0, count)).flatMap((line) => this.eventsOf(Object(jsonOrNothing(line))));
    } finally {
      closeSync(fd);
    }
  }

  /** A thread that Codex has summed up was not shown to the model as it stands here. */
  transcript(): Transcript | undefined {
    const text = this.file && this.offset <= MAX_LINE_BYTES ? readText(this.file, "Codex's record") : "";
    const lines: RolloutLine[] = text.split("\n").map((line) => Object(jsonOrNothing(line)));
    const conversation = lines
      .filter(({ type }) => type === "response_item")
      .map(({ payload }) => payload as JsonObject);
    const isWhole = conversation.length > 0 && !lines.some(({ type }) => type === "compacted");
    return isWhole ? { protocol: "openai", conversation } : undefined;
  }

  private eventsOf({ type, payload = {} }: RolloutLine): ProviderEvent[] {
    if (type === "turn_context") this.model = payload.model;
    const total = payload.info?.total_token_usage?.total_tokens;
    // It repeats a count whenever the rate limits change.
    if (total && total !== this.total) {
      this.total = total;
      this.hasCounted = true;
      return [codexUsage(payload.info?.last_token_usage, this.model)];
    }
    if (payload.type?.endsWith("_call")) this.commands.set(payload.call_id, commandOf(payload));
    if (!payload.type?.endsWith("_call_output")) return [];
    const command = this.commands.get(payload.call_id) ?? "";
    this.commands.delete(payload.call_id);
    if (!this.needs) return [];
    const output =
      typeof payload.output === "string"
        ? payload.output
        : JSON.stringify(payload.output ?? "").replaceAll(/\\+n/g, "\n");
    // A file can hold such words too, so the sandbox is tried.
    const trouble = SANDBOX_COMPLAINT.test(output) && this.sandboxTrouble();
    if (trouble) {
      const message = `no command could start (${trouble}), so the agent has seen nothing. ${SANDBOX_REMEDY}`;
      return [{ type: "failure", failure: { code: "no-tools", message }, stop: true }];
    }
    const lines = output.split("\n").filter((line) => line.length < 1000);
    const rejected = lines.slice(0, 8).some((line) => /(^|"|error: ?)patch rejected: writing/i.test(line)) && "a patch";
    const blocked = FAILED.test(output) && lines.map((line) => BLOCKED.exec(line)?.[0]).find(Boolean);
    const what = rejected || (blocked && `${clip(oneLine(command), COMMAND_LENGTH)} (${blocked})`);
    // Its output leaves such a command out, although the rest of it may have run.
    return what ? [usedTool(undefined, { command }), { type: "denied", what, needs: this.needs }] : [];
  }
}
