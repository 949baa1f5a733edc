import { createServer, type Server, type Socket } from "node:net";
import * as z from "zod";
import { messageOf, UserError } from "../support/errors.js";
import { jsonLine, jsonLines } from "../support/lines.js";
import { accepts, connectTo, listenAt } from "../support/socket.js";
import { MB } from "../support/text.js";
import { hasEnded, markInterrupted, type RunState } from "./fold.js";
import { engineSocketOf } from "./location.js";
import { JournalReader } from "./reader.js";

/** What a person may say as they decline a change. */
export const MAX_WORDS_LENGTH = 20_000;

export const WORDS_RULE = "words go only with a no to a change that waits to be published";

/** Only the question about a change has a detail, which is its diff. */
export const takesWords = ({ detail }: { detail?: string | null }, answer: string): boolean =>
  Boolean(detail) && answer.trim().toLowerCase() === "no";

export const controlSchema = z.discriminatedUnion("type", [
  /** `redo` is the call for whose sake the run is paused, and then stopped. */
  z.object({ type: z.enum(["pause", "go-on", "stop", "set-aside"]), redo: z.int().min(1).optional() }),
  z.object({ type: z.literal("set-cap"), maxCost: z.number().min(0) }),
  z.object({ type: z.enum(["stop-call", "restart-call"]), call: z.number() }),
  z.object({
    type: z.literal("approve"),
    call: z.number(),
    answer: z.string(),
    by: z.string().max(200).optional(),
    words: z.string().max(MAX_WORDS_LENGTH).optional(),
    /** The id of the question that the person has read. A call may have asked another since. */
    shown: z.string().max(100).optional(),
  }),
]);

/** What can be asked of a live engine. `call` is a call's index. */
export type Control = z.output<typeof controlSchema>;

/** The socket on which a live engine takes controls, one a connection. That it accepts one is the sign of life. */
export class ControlServer {
  private handle: (control: Control) => void = () => {
    throw new Error("the run is still starting: try again");
  };
  private readonly sockets = new Set<Socket>();
  private readonly server: Server = createServer((socket) => void this.answer(socket));

  static async listen(runDir: string): Promise<ControlServer> {
    const controls = new ControlServer();
    await listenAt(controls.server, engineSocketOf(runDir));
    return controls;
  }

  /** Hands the controls that come from now on to `handle`, which throws to refuse one. */
  serve(handle: (control: Control) => void): void {
    this.handle = handle;
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroySoon();
  }

  private async answer(socket: Socket): Promise<void> {
    this.sockets.add(socket);
    socket.on("error", () => socket.destroy()).once("close", () => this.sockets.delete(socket));
    try {
      for await (const control of jsonLines<Control>(socket.iterator({ destroyOnReturn: false }), MB)) {
        this.handle(control);
        return void socket.end(jsonLine({}));
      }
    } catch (error) {
      socket.end(jsonLine({ error: messageOf(error) }));
    }
  }
}

export function isLive(runDir: string): Promise<boolean> {
  return accepts(engineSocketOf(runDir));
}

export async function sendControl(runDir: string, control: Control): Promise<void> {
  const gone = new UserError("the run's engine is not running");
  const socket = await connectTo(engineSocketOf(runDir)).catch(() => Promise.reject(gone));
  socket.write(jsonLine(control));
  for await (const reply of jsonLines<{ error?: string }>(socket, MB)) {
    if (reply.error) throw new UserError(reply.error);
    return;
  }
  throw gone;
}

/** Reads on to a journal's end. An unfinished run whose engine is gone comes back as `interrupted`. */
export async function catchUp(
  reader: JournalReader,
  engineIsLive: () => Promise<boolean> = () => isLive(reader.runDir),
  onEvent?: Parameters<JournalReader["read"]>[0],
): Promise<RunState> {
  if (hasEnded(reader.read(onEvent)) || (await engineIsLive())) return reader.run;
  // It may have ended well between the two looks.
  markInterrupted(reader.read(onEvent));
  return reader.run;
}

export function readCurrentRun(runDir: string): Promise<RunState> {
  return catchUp(new JournalReader(runDir));
}
