import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { loadValue } from "../../guest/journal/index.js";
import { runEngine } from "../../guest/start/engine.js";
import { machineHost } from "../../guest/workflow/hosts/machine-host.js";
import { COMMIT, shellOf } from "./code.js";
import { META } from "./world.js";

/** A folder that is deleted when the test ends. */
export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), "ac-quick-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** A real repository, made by `script` and committed, with the user's own shell in it. */
export function repository(script = "echo one > a.txt") {
  const base = scratch();
  const dir = join(base, "repository");
  mkdirSync(dir);
  const sh = shellOf({ dir, env: { PATH: process.env.PATH, HOME: base } });
  sh(`${script}; ${COMMIT}`);
  return { base, dir, sh };
}

/** The engine in this process, on such a repository. An agent runs its prompt as a command, and replies with what that prints. */
export function engineOn({ base, dir, sh }, hostParts = {}) {
  const stateRoot = join(base, "home");
  vi.stubEnv("AGENT_COMPOSE_HOME", stateRoot);
  onTestFinished(() => void vi.unstubAllEnvs());
  const machine = machineHost();
  const launched = [];
  const runAgent = async ({ prompt, cwd }, { onActivity }) => {
    launched.push(prompt);
    onActivity({ kind: "tool", text: prompt });
    try {
      return { text: sh(prompt, cwd) };
    } catch (error) {
      return { failure: { code: "crash", message: error.message } };
    }
  };
  const host = { ...machine, executor: { ...machine.executor, runAgent, lacksProgram: () => false }, ...hostParts };
  let count = 0;
  /** `resume` is true, or more of the request, to go on from the last run. */
  return async (body, { resume = undefined, ...options } = {}) => {
    const request = {
      ...{ runId: `run${++count}`, source: META + body, workspace: dir, stateRoot },
      options: { permissions: "full", allowShell: true, ...options },
      resume: resume && { runId: `run${count - 1}`, ...resume },
    };
    const { run, runDir } = await runEngine(request, { host });
    return { run, runDir, result: run.result && loadValue(runDir, run.result), launched: launched.splice(0) };
  };
}
