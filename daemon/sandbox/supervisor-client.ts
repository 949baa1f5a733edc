import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  createServer,
  type IncomingHttpHeaders,
} from "node:http2";
import type { Duplex } from "node:stream";
import * as z from "zod";
import type { Control } from "../../guest/journal/index.js";
import type { Command, CommandEnd, ControlReply, Frame } from "../../guest/supervisor/index.js";
import { SESSION_OPTIONS, splitChannel } from "../../guest/supervisor/index.js";
import { clip, jsonLines, MB } from "../../guest/support/index.js";
import type { GatewayHandler } from "../gateway/gateway.js";

const ANSWER_WAIT_MS = 60_000;
/** A command that was told to stop gets this long to be heard of. */
const STOP_WAIT_MS = 15_000;
const MAX_MODEL_REQUESTS = 1024;

// Anything in the sandbox can take the supervisor's place, so what it says is checked.
const frameSchema: z.ZodType<Frame> = z.union([
  z.object({ stream: z.enum(["stdout", "stderr"]), text: z.string() }),
  z.object({ runId: z.string() }),
  z.object({
    end: z.object({
      exitCode: z.number(),
      signal: z.string().optional(),
      timedOut: z.boolean().optional(),
      startError: z.string().optional(),
      overflowed: z.boolean().optional(),
      outOfMemory: z.boolean().optional(),
      shutDown: z.boolean().optional(),
    }),
  }),
]);

const controlReplySchema = z.object({ live: z.boolean(), error: z.string().optional() });

interface Following {
  /** This stops the command. */
  signal?: AbortSignal;
  /** Returns the time between SIGTERM and SIGKILL, if that is not the supervisor's usual one. */
  graceMs?(): number | undefined;
  /** The number of frames that have been read already. */
  from?: number;
  onStarted?(): void;
  onText(stream: "stdout" | "stderr", text: string): void;
  /** This is called for each run that the command starts. */
  onRun?(runId: string): void;
}

/** The daemon's end of the channel to one sandbox. */
export class SupervisorClient {
  /** This tells this supervisor from one that was started in its place, and so knows none of its commands. */
  boot = "";

  private constructor(
    private readonly session: ClientHttp2Session,
    private readonly wire: Duplex,
  ) {}

  /** Resolves when the supervisor has answered. Its model requests go to `gateway`. */
  static async over(wire: Duplex, gateway: GatewayHandler): Promise<SupervisorClient> {
    const channel = splitChannel(wire);
    const settings = { ...SESSION_OPTIONS.settings, maxConcurrentStreams: MAX_MODEL_REQUESTS };
    createServer({ ...SESSION_OPTIONS, settings }, gateway).emit("connection", channel.models);
    const session = connect("http://supervisor", { ...SESSION_OPTIONS, createConnection: () => channel.commands });
    session.on("error", () => wire.destroy());
    const timer = setTimeout(() => wire.destroy(), ANSWER_WAIT_MS);
    await new Promise((resolve, reject) => {
      session.once("remoteSettings", resolve).once("close", () => reject(new Error("its supervisor does not answer")));
    }).finally(() => clearTimeout(timer));
    const client = new SupervisorClient(session, wire);
    const { stream, headers } = await client.request("GET", "/boot");
    stream.resume();
    client.boot = String(headers.boot);
    return client;
  }

  get isOpen(): boolean {
    return !this.session.destroyed && !this.session.closed && !this.wire.destroyed;
  }

  /** Starts a command, unless the supervisor has it already, and follows it to its end. It rejects if the channel breaks. */
  async run(
    id: string,
    command: Command,
    { signal, graceMs, from = 0, onStarted, onText, onRun }: Following,
  ): Promise<CommandEnd> {
    let giveUp: NodeJS.Timeout | undefined;
    const kill = (): void => {
      giveUp = setTimeout(() => this.close(), (graceMs?.() ?? 0) + STOP_WAIT_MS);
      this.kill(id, graceMs?.()).catch(() => this.close());
    };
    await this.ask("PUT", `/commands/${id}`, JSON.stringify(command));
    onStarted?.();
    if (signal?.aborted) kill();
    signal?.addEventListener("abort", kill);
    try {
      const { stream } = await this.request("GET", `/commands/${id}?from=${from}`);
      for await (const line of jsonLines(stream, MB)) {
        const frame = frameSchema.parse(line);
        if ("end" in frame) return frame.end;
        if ("text" in frame) onText(frame.stream, frame.text);
        else onRun?.(frame.runId);
      }
      throw new Error("the sandbox was lost");
    } finally {
      signal?.removeEventListener("abort", kill);
      clearTimeout(giveUp);
    }
  }

  /** It takes as long as the command does to read it. Nothing ends the command's input. */
  async input(id: string, data: Buffer): Promise<void> {
    (await this.request("POST", `/commands/${id}/input`, data, false)).stream.resume();
  }

  /** It takes as long as the command does to end. */
  private async kill(id: string, graceMs?: number): Promise<void> {
    const query = graceMs === undefined ? "" : `?grace=${graceMs}`;
    (await this.request("POST", `/commands/${id}/kill${query}`, "", false)).stream.resume();
  }

  /** Kills it too, if it still runs. */
  forget(id: string): Promise<void> {
    return this.ask("DELETE", `/commands/${id}`);
  }

  async controlRun(runId: string, control: Control | undefined): Promise<ControlReply> {
    const { stream } = await this.request("POST", `/runs/${runId}`, JSON.stringify({ control }));
    stream.setTimeout(ANSWER_WAIT_MS, () => stream.close());
    for await (const reply of jsonLines(stream, MB)) return controlReplySchema.parse(reply);
    throw new Error("the supervisor did not answer");
  }

  close(): void {
    this.wire.destroy();
  }

  private async ask(method: string, path: string, body?: string): Promise<void> {
    (await this.request(method, path, body)).stream.resume();
  }

  private async request(
    method: string,
    path: string,
    body: string | Buffer = "",
    prompt: boolean = true,
  ): Promise<{ stream: ClientHttp2Stream; headers: IncomingHttpHeaders }> {
    const stream = this.session.request({ ":method": method, ":path": path }, { endStream: false }).end(body);
    const timer = prompt ? setTimeout(() => this.close(), ANSWER_WAIT_MS) : undefined;
    const headers = await new Promise<IncomingHttpHeaders>((resolve, reject) => {
      stream.once("response", resolve).on("error", reject);
      stream.once("close", () => reject(new Error("the channel to the sandbox closed")));
    }).finally(() => clearTimeout(timer));
    const status = Number(headers[":status"]);
    if (status === 200) return { stream, headers };
    for await (const chunk of stream) throw new Error(clip(String(chunk), 1000));
    throw new Error(`the supervisor answered ${status}`);
  }
}
