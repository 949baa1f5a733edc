import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { eventually, META } from "./world.js";

/** For the stand-in: each call uses a tool, and then waits until its prompt is released. */
export const held = async ({ prompt, until, useTool }) => {
  await useTool(`look at ${prompt}`);
  await until(prompt);
};

export const MANY = `${META}phase("Many");
return (await pipeline(Array.from({ length: 2000 }, (_, n) => n + 1), (n) => agent("item " + n, { label: "item " + n }))).length;`;

export const statusIs = (w, runId, expected) =>
  eventually(async () => {
    const status = await w.json(["workflow", "status", runId]);
    expect(status).toMatchObject(expected);
    return status;
  });

/** Kills the engine that launched this stand-in, which is its parent. */
export function killEngineOf({ pid }) {
  process.kill(Number(/^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]), "SIGKILL");
}
