import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { onTestFinished, test } from "vitest";
import { modelServer } from "./model-server.js";
import { CLI, META, ROOT, world } from "./world.js";

export const PROGRAMS_BIN = join(ROOT, "test/programs/node_modules/.bin");
const UNSHARE = ["--net", ...(process.getuid() === 0 ? [] : ["--map-root-user"])];
const canUnshare = spawnSync("unshare", [...UNSHARE, "ip", "link"]).status === 0;

/** A test that needs these real programs, and a network namespace to run them in. */
export const programTest = (...names) =>
  test.skipIf(!canUnshare || !names.every((name) => existsSync(join(PROGRAMS_BIN, name))));

/** A world with the real provider programs, whose commands can reach the scripted model and nothing else. */
export async function programWorld(script, extraEnv = {}) {
  const model = await modelServer(script);
  const w = world({}, { PATH: `${PROGRAMS_BIN}:${process.env.PATH}`, ...model.env(), ...extraEnv });
  const socket = join(w.base, "model.sock");
  const door = createServer((connection) => model.server.emit("connection", connection)).listen(socket);
  onTestFinished(() => void door.close());
  const inside = [process.execPath, join(ROOT, "test/rigs/offline.mjs"), socket, new URL(model.url).port];
  const offline = (program, args) => w.exec("unshare", [...UNSHARE, ...inside, program, ...args]);
  const cli = (args) => offline(process.execPath, [CLI, ...args]);

  /** Runs `body` as a workflow, and resolves to its outcome with the journal's events. */
  const run = async (body, ...flags) => {
    w.write({ "../flow.js": META + body });
    const { stdout, stderr } = await cli(["workflow", "run", "../flow.js", "--json", "--backoff-ms", "1", ...flags]);
    if (!stdout) throw new Error(stderr);
    const outcome = JSON.parse(stdout);
    const lines = readFileSync(join(w.runDir(outcome.runId), "journal.jsonl"), "utf8")
      .trim()
      .split("\n");
    const journal = lines.map((line) => JSON.parse(line));
    return { ...outcome, ofType: (type) => journal.filter((event) => event.type === type) };
  };
  return { ...w, model, cli, run, offline };
}
