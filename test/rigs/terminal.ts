import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { CLI, eventually } from "./world.js";

export const hasTmux = spawnSync("tmux", ["-V"]).status === 0;

/** Runs the command line in a tmux server of the world's own. After it, the window shows "exit" and its code. */
export function terminal(w, args, { columns = 80, rows = 24, env = {} } = {}) {
  const socket = join(w.base, `tmux-${crypto.randomUUID().slice(0, 8)}`);
  const tmux = (...words) => {
    const options = { cwd: w.dir, env: { ...w.env, LANG: "C.UTF-8", SHELL: "/bin/sh", ...env }, encoding: "utf8" };
    return spawnSync("tmux", ["-S", socket, "-f", "/dev/null", ...words], options).stdout;
  };
  const shell = ["sh", "-c", 'echo before; "$@"; echo "exit $?"; exec cat', "sh"];
  tmux("new-session", "-d", "-x", `${columns}`, "-y", `${rows}`, ...shell, process.execPath, CLI, ...args);
  onTestFinished(() => void tmux("kill-server"));
  const screen = (...flags) => tmux("capture-pane", "-p", ...flags);
  return {
    socket,
    tmux,
    screen,
    press: (...keys) => tmux("send-keys", ...keys),
    /** Waits until one screen has all of these, and resolves to it. */
    shows: (...patterns) =>
      eventually(() => {
        const text = screen();
        for (const pattern of patterns) expect(text).toMatch(pattern);
        return text;
      }),
  };
}
