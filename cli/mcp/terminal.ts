import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { homePath, messageOf, shellQuote } from "../../guest/support/index.js";
import type { RunLocation } from "../runs/locations.js";

/** A terminal that cannot reach the display says so at once. One that opens may not exit until it is closed. */
const FAILS_WITHIN_MS = 1000;
/** Each with what goes before the program that it is to run. */
const LINUX_TERMINALS = [
  ["x-terminal-emulator", "-e"],
  ["gnome-terminal", "--"],
  ["konsole", "-e"],
  ["xterm", "-e"],
];

export interface Window {
  /** `terminal` is a window of its own, even inside tmux. */
  app: string;
  columns: number;
  rows: number;
}

export interface Opened {
  opened: boolean;
  command: string;
  app?: string;
  error?: string;
}

export const watchCommand = (runId: string): string => `agent-compose workflow watch ${runId}`;

/** A new terminal has neither this process's folder nor its variables, so a script brings them. */
function writeScript({ runId, dir }: RunLocation, cwd: string, first: string): string {
  const cli = fileURLToPath(new URL("./cli.js", import.meta.url));
  const words = ["env", `AGENT_COMPOSE_HOME=${homePath()}`, process.execPath, cli, "workflow", "watch", runId];
  const path = join(dir, "dashboard.command");
  const lines = ["#!/bin/sh", first, `cd ${shellQuote(cwd)}`, `exec ${words.map(shellQuote).join(" ")}`];
  writeFileSync(path, `${lines.join("\n")}\n`, { mode: 0o700 });
  return path;
}

async function launch([program = "", ...args]: string[]): Promise<void> {
  const child = spawn(program, args, { detached: true, stdio: "ignore" });
  child.unref();
  const [code] = await Promise.race([once(child, "exit"), sleep(FAILS_WITHIN_MS, [0])]);
  if (code !== 0) throw new Error(`${program} exited with ${code}`);
}

/** Opens a run's dashboard in a tmux pane, or in a terminal of the desktop. */
export async function openTerminal(
  location: RunLocation,
  cwd: string,
  { app, columns, rows }: Window,
): Promise<Opened> {
  const { TMUX, TMUX_PANE, TERMINAL, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const command = watchCommand(location.runId);
  const errors: string[] = [];
  if (TMUX && app !== "terminal") {
    try {
      const beside = TMUX_PANE ? ["-t", TMUX_PANE] : [];
      await promisify(execFile)("tmux", ["split-window", "-d", ...beside, "sh", writeScript(location, cwd, "")]);
      return { opened: true, command, app: "tmux" };
    } catch (error) {
      errors.push(messageOf(error).trim());
    }
  }
  const onLinux = DISPLAY || WAYLAND_DISPLAY ? [...(TERMINAL ? [[TERMINAL, "-e"]] : []), ...LINUX_TERMINALS] : [];
  for (const terminal of process.platform === "darwin" ? [["open", "-a", "Terminal"]] : onLinux) {
    try {
      await launch([...terminal, writeScript(location, cwd, `printf '\\033[8;${rows};${columns}t'`)]);
      return { opened: true, command, app: terminal[0] === "open" ? "Terminal" : terminal[0] };
    } catch (error) {
      errors.push(messageOf(error));
    }
  }
  return { opened: false, command, error: errors.join("; ") || "there is no tmux session and no desktop" };
}
