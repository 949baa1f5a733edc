import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { stringify } from "yaml";
import { eventually, isAlive, world } from "./world.js";

export const composeFile = (agents, top = {}) => ({ "agent-compose.yml": stringify({ name: "p", ...top, agents }) });

/** A scheduler whose `main` has this body. */
export const main = (body, more = {}) => ({ scheduler: { script: `function main(payload) {\n${body}\n}`, ...more } });

/** Adds to a world what tests of its daemon need. */
export function withDaemon(w) {
  /** Oldest first. */
  const jobs = async (...filter) => (await w.json(["scheduler", "runs", ...filter])).runs.reverse();
  return {
    ...w,
    jobs,
    invoke: (agent, ...flags) => w.json(["scheduler", "invoke", agent, ...flags]),
    /** Waits until the jobs have just these statuses, and resolves to them. */
    jobsAre: (statuses, ...filter) =>
      eventually(async () => {
        const all = await jobs(...filter);
        expect(
          all.map(({ status }) => status),
          JSON.stringify(all.map(({ error }) => error)),
        ).toEqual(statuses);
        return all;
      }, 120_000),
    async killDaemon() {
      const { pid } = await w.json(["status"]);
      process.kill(pid, "SIGKILL");
      await eventually(() => expect(isAlive(pid)).toBe(false));
    },
    /** The lines of a file below the world's folder. */
    lines: (path) =>
      existsSync(join(w.base, path)) ? readFileSync(join(w.base, path), "utf8").split("\n").slice(0, -1) : [],
    touch: (path) => writeFileSync(join(w.base, path), ""),
  };
}

/**
 * A world whose project is up on the local driver. Its commands have the world's folder as `$BASE`.
 * With `now`, its daemon's clock stands at that time until `setClock` moves it.
 */
export async function deployed(agents, files = {}, { top = {}, env = {}, now = "" } = {}) {
  const w = withDaemon(world(files, env));
  const up = (next) => {
    w.write(composeFile(next, { variables: { BASE: w.base }, ...top }));
    return w.ok(["up", "--driver", "local"]);
  };
  const setClock = now && stoppedClock(w, now);
  await up(agents);
  return { ...w, up, setClock };
}

export function stoppedClock({ base, env }, time) {
  const file = join(base, "now");
  const preload = `
    const { readFileSync } = require("node:fs");
    if (process.argv[2] === "daemon" && !process.argv[3]) Date.now = () => Number(readFileSync(${JSON.stringify(file)}, "utf8"));`;
  writeFileSync(`${file}.cjs`, preload);
  env.NODE_OPTIONS = `--require ${file}.cjs`;
  const set = (next) => {
    writeFileSync(`${file}.next`, String(Date.parse(next)));
    renameSync(`${file}.next`, file);
  };
  set(time);
  return set;
}
