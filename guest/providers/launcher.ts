import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { bundlePath } from "../support/bundle.js";
import { jsonLine, LineSplitter } from "../support/lines.js";
import { MB } from "../support/text.js";
import type { Launch } from "./provider.js";
import { type ProcessEnd, type ProcessOptions, runProcessHere } from "./runner.js";

/** Without `launch`, it asks for that process to be ended. */
export type Order = { id: number; launch?: Launch } & Partial<Omit<ProcessOptions, "signal" | "onOutput">>;
export type Report = { id: number } & ({ stream: "stdout" | "stderr"; base64: string } | { end: ProcessEnd });

/** By then a launcher has saved about what it costs to start. */
const LAUNCHES_WITHOUT = 24;

let launches = 0;
let launcher: Launcher | undefined;

/**
 * Runs a call's process. Nothing of its group is alive when this settles. A fork takes longer the more memory the
 * parent has, and stalls it meanwhile, so a run with many calls has a small process of its own start them.
 */
export function runProcess(given: Launch, options: ProcessOptions): Promise<ProcessEnd> {
  const launch = { ...given, env: { ...process.env, ...given.env } };
  if (++launches <= LAUNCHES_WITHOUT) return runProcessHere(launch, options);
  if (!launcher?.isAlive) launcher = new Launcher();
  return launcher.run(launch, options);
}

/** It ends when this process does, by SIGKILL too, and its watcher then kills what it started. */
class Launcher {
  isAlive = true;
  private readonly child = spawn(process.execPath, [bundlePath("launcher.js")], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  private readonly listeners = new Map<number, (report: Report) => void>();
  private lastId = 0;

  constructor() {
    const { child } = this;
    const lines = new LineSplitter(MB);
    child.stdout.on("data", (chunk: Buffer) => {
      for (const report of lines.push(chunk).map((line): Report => JSON.parse(line)))
        this.listeners.get(report.id)?.(report);
    });
    const lost = (): void => {
      this.isAlive = false;
      for (const [id, listen] of this.listeners) listen({ id, end: { signal: "the loss of its launcher" } });
    };
    child.once("error", lost).unref();
    child.stdout.once("close", lost);
    (child.stdin as Socket).on("error", () => child.kill("SIGKILL")).unref();
  }

  async run(launch: Launch, { signal, onOutput, ...limits }: ProcessOptions): Promise<ProcessEnd> {
    signal.throwIfAborted();
    const id = ++this.lastId;
    const stop = (): void => this.send({ id });
    let outputError: unknown;
    const ended = new Promise<ProcessEnd>((resolve) => {
      this.listeners.set(id, (report) => {
        if ("end" in report) return resolve(report.end);
        try {
          if (!outputError) onOutput(report.stream, Buffer.from(report.base64, "base64"));
        } catch (error) {
          outputError = error;
          stop();
        }
      });
    });
    const output = this.child.stdout as Socket;
    output.ref();
    signal.addEventListener("abort", stop);
    this.send({ id, launch, ...limits });
    const end = await ended;
    signal.removeEventListener("abort", stop);
    this.listeners.delete(id);
    if (this.listeners.size === 0) output.unref();
    if (outputError) throw outputError;
    return end;
  }

  private send(order: Order): void {
    this.child.stdin.write(jsonLine(order));
  }
}
