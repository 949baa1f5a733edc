import { EventEmitter, once } from "node:events";
import {
  closeSync,
  createReadStream,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  watch,
  writeFileSync,
  writeSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { spawnWatched } from "../process/index.js";
import { endTree, groupsMarked, groupsUnder, signalGroups } from "../process/tree.js";
import { messageOf } from "../support/errors.js";
import type { SandboxSettings } from "../support/index.js";
import { sandboxVariables } from "../support/index.js";
import { jsonLine } from "../support/lines.js";
import { Secrets } from "../support/secrets.js";
import { MB, shellQuote } from "../support/text.js";
import { outOfMemoryKills } from "./memory.js";
import { handOverRun } from "./ownership.js";
import type { Command, CommandEnd, Frame } from "./protocol.js";

const MAX_SPOOL_BYTES = 128 * MB;
const KILL_GRACE_MS = 3000;
// Something that the command left in the background can hold its output open for ever.
const DRAIN_MS = 300;
// A login shell's profile sets PATH afresh, which would lose the image's own.
const LOGIN_SHELL = ["bash", "-lc", 'PATH="$AGENT_COMPOSE_PATH:$PATH"; . "$0"'];

/** A command in its own process group. Its output goes to a file, so that a daemon can come back for it. */
export class SpooledCommand {
  readonly done: Promise<void>;
  readonly tethered?: boolean;
  private readonly spool: string;
  /** Where each frame ends in the spool. */
  private readonly offsets = [0];
  private readonly fd: number;
  /** Frames that the disk had no room for, and that the daemon cannot do without. */
  private readonly unspooled: string[] = [];
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly runIds = new Set<string>();
  private ended = false;
  private overflowed = false;
  private shutDown?: boolean;
  private pid?: number;
  private stdin?: Writable;
  private killing?: Promise<void>;

  constructor(
    private readonly sandbox: SandboxSettings,
    private readonly dir: string,
    command: Command,
    env: NodeJS.ProcessEnv,
  ) {
    this.tethered = command.tethered;
    this.spool = join(dir, "frames.jsonl");
    mkdirSync(join(dir, "runs"), { recursive: true });
    this.fd = openSync(this.spool, "w", 0o600);
    this.done = this.run(command, env)
      .catch((error): CommandEnd => ({ exitCode: 127, startError: messageOf(error) }))
      .then((end) => {
        for (const runId of this.runIds) handOverRun(runId, this.sandbox);
        this.add({ end: { ...end, overflowed: this.overflowed || undefined, shutDown: this.shutDown } });
        this.ended = true;
        closeSync(this.fd);
        this.changes.emit("change");
      });
  }

  /** The spool from frame number `from` on, as it grows. */
  async *follow(from: number): AsyncGenerator<Buffer> {
    let start = this.offsets[from] ?? this.size;
    while (start < this.size || !this.ended) {
      const end = this.size;
      if (start === end) await once(this.changes, "change");
      else yield* createReadStream(this.spool, { start, end: end - 1 });
      start = end;
    }
    for (const line of this.unspooled.slice(Math.max(from - this.offsets.length + 1, 0))) yield Buffer.from(line);
  }

  async kill(graceMs: number = KILL_GRACE_MS): Promise<void> {
    // One that made itself a daemon is no longer below the command, but still has this command's own variable.
    const mark = Object.entries(sandboxVariables({ noticesDir: join(this.dir, "runs") }))
      .flat()
      .join("=");
    const strays = (): number[] => groupsUnder(groupsMarked(mark));
    if (this.pid && !this.ended)
      this.killing ??= endTree(this.pid, graceMs).then(() => void signalGroups(strays(), "SIGKILL"));
    await this.done;
  }

  /** Kills it, and has its end say that this was not its own fault. */
  shutdown(): Promise<void> {
    this.shutDown = true;
    return this.kill();
  }

  /** Resolves when the command has taken it. Nothing ends its input. */
  input(data: Buffer): Promise<unknown> {
    const written = new Promise((done) => (data.length > 0 ? this.stdin?.write(data, done) : this.stdin?.end(done)));
    return Promise.race([written, this.done]);
  }

  async forget(): Promise<void> {
    await this.kill();
    rmSync(this.dir, { recursive: true, force: true });
  }

  private get size(): number {
    return this.offsets.at(-1) ?? 0;
  }

  private add(frame: Frame): void {
    if (this.ended) return;
    const line = jsonLine(frame);
    try {
      if (this.unspooled.length > 0 || ("text" in frame && this.size > MAX_SPOOL_BYTES)) throw new Error("full");
      // At its own place, over whatever a full disk left of the frame before.
      const bytes = Buffer.from(line);
      if (writeSync(this.fd, bytes, 0, bytes.length, this.size) < bytes.length) throw new Error("full");
    } catch {
      this.overflowed ||= "text" in frame;
      if (!("text" in frame)) this.unspooled.push(line);
      return;
    }
    this.offsets.push(this.size + Buffer.byteLength(line));
    this.changes.emit("change");
  }

  private async run(command: Command, env: NodeJS.ProcessEnv): Promise<CommandEnd> {
    writeFiles(command.files);
    const scriptFile = join(this.dir, "script");
    if (!command.argv) writeFileSync(scriptFile, command.script ?? "");
    const argv = command.argv ?? [...LOGIN_SHELL, scriptFile];
    const [program = "", ...args] = command.terminal ? onTerminal(argv, command.terminal) : argv;
    if (command.cwd && !existsSync(command.cwd)) throw new Error(`there is no folder ${command.cwd} to run in`);

    const noticesDir = join(this.dir, "runs");
    const killsBefore = outOfMemoryKills(this.sandbox);
    const { child, unwatch } = spawnWatched(program, args, {
      cwd: command.cwd,
      env: { ...env, AGENT_COMPOSE_PATH: env.PATH, ...sandboxVariables({ noticesDir }) },
    });
    const { pid } = child;
    if (pid === undefined) throw (await once(child, "error"))[0];
    this.pid = pid;

    const notices = watch(noticesDir, () => this.noticeRuns(noticesDir));
    this.stdin = child.stdin.on("error", () => child.stdin.destroy());
    if (!command.interactive) this.stdin.end(command.stdin);
    for (const stream of ["stdout", "stderr"] as const) {
      const masking = Secrets.in(command.unmasked ? {} : env).stream();
      const addText = (text: string): unknown => text && this.add({ stream, text });
      child[stream].on("data", (chunk: Buffer) => addText(masking.push(chunk))).on("end", () => addText(masking.end()));
    }
    let timedOut: boolean | undefined;
    const expire = (): void => {
      timedOut = true;
      void this.kill();
    };
    const timer = command.timeoutMs ? setTimeout(expire, command.timeoutMs) : undefined;

    const [code, signal] = await once(child, "exit");
    clearTimeout(timer);
    await this.killing;
    await Promise.race([Promise.allSettled([finished(child.stdout), finished(child.stderr)]), sleep(DRAIN_MS)]);
    notices.close();
    this.noticeRuns(noticesDir);
    void whenGone(pid).then(unwatch);
    const outOfMemory = outOfMemoryKills(this.sandbox) > killsBefore || undefined;
    return { exitCode: code ?? 1, signal: signal ?? undefined, timedOut, outOfMemory };
  }

  private noticeRuns(dir: string): void {
    for (const runId of existsSync(dir) ? readdirSync(dir) : []) {
      if (!this.runIds.has(runId)) this.add({ runId });
      this.runIds.add(runId);
    }
  }
}

/** Node cannot open a terminal without a native module, but util-linux's `script` can. */
function onTerminal(argv: string[], { rows, columns }: NonNullable<Command["terminal"]>): string[] {
  const line = `stty rows ${rows} cols ${columns}; exec ${argv.map(shellQuote).join(" ")}`;
  return ["script", "--quiet", "--flush", "--return", "--command", line, "/dev/null"];
}

/** Whole or not at all, since another command may be reading the same file. */
function writeFiles(files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.partial`, text);
    renameSync(`${path}.partial`, path);
  }
}

/** What a command leaves in the background lives as long as the sandbox does, and stays watched till then. */
async function whenGone(group: number): Promise<void> {
  while (signalGroups([group], 0)) await sleep(1000);
}
