import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "../support/hash.js";
import type { Json, JsonObject } from "../support/json.js";
import { jsonLine } from "../support/lines.js";
import { clip } from "../support/text.js";

/** One turn of an agent is a workflow of one call, and so has a journal, repairs and waits like any other. */
export const TURN_SOURCE = `export const meta = { name: "turn", description: "One agent turn" };
return await agent(args.prompt, { label: args.label, schema: args.schema });`;

export type TurnArgs = { prompt: string; label: string; schema?: JsonObject };

interface Exchange {
  user: string;
  agent: string;
}

const KEPT_LENGTH = 100_000;
const LABEL_LENGTH = 60;

export function replyText(reply: Json): string {
  return typeof reply === "string" ? reply : JSON.stringify(reply);
}

/**
 * What has been said to one provider in one workspace. The latest of it goes in front of each new prompt, which
 * works for every provider and outlives a container.
 */
export class Conversation {
  private readonly file: string;

  constructor(stateRoot: string, workspace: string, provider: string) {
    this.file = join(stateRoot, "agents", "conversations", `${sha256(`${provider} ${workspace}`).slice(0, 24)}.jsonl`);
  }

  argsFor(prompt: string, schema: JsonObject | undefined): TurnArgs {
    const label = clip(prompt.trim().split("\n", 1).join(), LABEL_LENGTH);
    const earlier = this.latest();
    if (earlier.length === 0) return { prompt, label, schema };
    const heading = "Your conversation so far, oldest first, one exchange a line:";
    return { prompt: `${heading}\n${earlier.join("\n")}\n\nThe user's new message:\n${prompt}`, label, schema };
  }

  add(prompt: string, reply: Json): void {
    const exchange: Exchange = { user: clip(prompt, KEPT_LENGTH / 4), agent: clip(replyText(reply), KEPT_LENGTH / 4) };
    mkdirSync(dirname(this.file), { recursive: true });
    appendFileSync(this.file, jsonLine(exchange));
    const kept = this.latest();
    if (kept.length === this.lines().length) return;
    writeFileSync(`${this.file}.${process.pid}`, `${kept.join("\n")}\n`);
    renameSync(`${this.file}.${process.pid}`, this.file);
  }

  private lines(): string[] {
    return existsSync(this.file) ? readFileSync(this.file, "utf8").split("\n").slice(0, -1) : [];
  }

  private latest(): string[] {
    const lines = this.lines();
    let room = KEPT_LENGTH;
    const lastDropped = lines.findLastIndex((line) => {
      room -= line.length;
      return room < 0;
    });
    return lines.slice(lastDropped + 1);
  }
}
