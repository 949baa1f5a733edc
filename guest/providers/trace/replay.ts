import type { ModelRequest, WholeReply } from "../../meter/index.js";
import { messageOf } from "../../support/index.js";
import { PROGRAM_RULES, type ProgramRules } from "./ignored.js";
import { RequestReader } from "./pieces.js";
import { isPlainPath, movingPaths } from "./places.js";
import { SHORT_HASH_LENGTH } from "./recording.js";
import { type Exchange, type Places, unpack } from "./trace.js";

/** Stands in for the model in a recheck. It gives the recorded replies, until a request is not one of the trace's. */
export class Replay {
  private readonly reader: RequestReader;
  private readonly left: Exchange[];
  private readonly known: Set<string>;
  private readonly move: (text: string) => string;

  /** Throws if the trace cannot be replayed here. */
  constructor(provider: string, places: Places, cwd: string, packed: string) {
    const { places: before, exchanges } = unpack(packed);
    const isMoved = before.root !== places.root || before.home !== places.home;
    // A reply that still named the old path would have the program read the old files.
    if (isMoved && ![...Object.values(before), ...Object.values(places)].every(isPlainPath))
      throw new Error(`it was made in ${before.root}`);
    this.reader = new RequestReader(PROGRAM_RULES[provider] as ProgramRules, places, cwd);
    this.left = exchanges;
    this.known = new Set(exchanges.flatMap(({ pieces }) => pieces));
    this.move = isMoved ? movingPaths(before, places) : (text) => text;
  }

  /** Each of the trace's requests has been made. */
  get isDone(): boolean {
    return this.left.every(({ isAside }) => isAside);
  }

  /** Returns the reply, or what differs. */
  answer({ path, body }: Pick<ModelRequest, "path" | "body">): WholeReply | string {
    try {
      const { hash, pieces } = this.reader.read(path, body);
      const at = this.left.findIndex(({ request }) => request === hash);
      const [found] = at === -1 ? [] : this.left.splice(at, 1);
      if (found) return { status: found.status, headers: { "content-type": found.type }, text: this.move(found.body) };
      const unknown = pieces.find((piece) => !this.known.has(piece.hash.slice(0, SHORT_HASH_LENGTH)));
      return unknown?.difference ?? "its instructions have changed";
    } catch (error) {
      return messageOf(error);
    }
  }
}
