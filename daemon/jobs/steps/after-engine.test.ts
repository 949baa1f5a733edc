import { expect, test } from "vitest";
import { emptyRun } from "../../../guest/journal/index.js";
import { afterEngine } from "./after-engine.js";

const exited = { exitCode: 1, output: { stderr: "no such run" }, outOfMemory: false };
const runThat = (more) => ({ ...emptyRun(), ...more });
const completed = { status: "completed", result: { json: 1 } };

test.each([
  ["completed", { run: runThat(completed) }, "done"],
  ["failed", { run: runThat({ status: "failed" }) }, "fail"],
  ["was refused", {}, "fail"],
  ["was refused just after a loss", { losses: 1 }, "resume"],
  ["was killed", { run: runThat({}) }, "resume"],
  ["was killed while paused", { run: runThat({ paused: true }) }, "fail"],
  ["was lost for the sixth time", { run: runThat({}), losses: 5 }, "fail"],
  [
    "was lost for the sixth time, but got somewhere",
    { run: runThat({ calls: [{ status: "done" }] }), losses: 5 },
    "resume",
  ],
  ["was stopped with its sandbox", { run: runThat({ status: "aborted" }), command: new Error("lost") }, "resume"],
  ["was stopped by a person", { run: runThat({ status: "aborted" }) }, "fail"],
  ["was set aside", { run: runThat({ status: "aborted", setAside: true }), isWaiting: true }, "set-aside"],
  ["was set aside as its answer came", { run: runThat({ status: "aborted", setAside: true }) }, "resume"],
  ["had failures on a full disk", { run: runThat({ ...completed, failedCount: 1 }), wasDiskFull: true }, "resume"],
  [
    "had failures without memory",
    { run: runThat({ ...completed, failedCount: 1 }), command: { ...exited, outOfMemory: true } },
    "out-of-memory",
  ],
])("after a run that %s", (_what, end, kind) => {
  expect(afterEngine({ runId: "r", command: exited, losses: 0, ...end }).kind).toBe(kind);
});
