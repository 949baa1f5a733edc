import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { posix } from "node:path";
import { bundlePath } from "../support/bundle.js";
import type { JsonObject } from "../support/json.js";
import type { RunRequest } from "../workflow/request.js";

export interface EngineRequest extends RunRequest {
  /** The run is one turn of an agent's conversation. Its reply goes to standard output, and its doings to standard error. */
  turn?: { prompt: string; schema?: JsonObject };
  /** Each journal event also goes to descriptor 3, and the run aborts when the other end of that closes. */
  sendsEvents?: boolean;
}

/** The command that runs an order. `guest` is the bundle's folder where it is to run. */
export function engineLaunch(
  order: EngineRequest,
  guest?: string,
  program: string = "engine.js",
): { argv: [string, string]; stdin: string } {
  const argv: [string, string] = guest ? ["node", posix.join(guest, program)] : [process.execPath, bundlePath(program)];
  return { argv, stdin: JSON.stringify(order) };
}

/** Runs an order on this machine. Its standard error is piped. */
export function spawnEngine(order: EngineRequest, options: Pick<SpawnOptions, "env" | "detached">): ChildProcess {
  const {
    argv: [program, script],
    stdin,
  } = engineLaunch(order);
  const child = spawn(program, [script], {
    ...options,
    stdio: ["pipe", "ignore", "pipe", order.sendsEvents ? "pipe" : "ignore"],
  });
  child.stdin?.on("error", () => child.stdin?.destroy()).end(stdin); // Its end tells the cause.
  return child;
}
