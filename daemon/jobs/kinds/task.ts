import * as z from "zod";
import type { Json } from "../../../guest/support/index.js";
import { isObject, MB } from "../../../guest/support/index.js";
import { AFTER_JOB } from "../job-sandboxes.js";
import { commandText, runCommand } from "../steps/command.js";
import type { Step } from "../steps/step.js";
import { runTurn } from "../steps/turn.js";
import type { Work } from "./work.js";

/** This is as much as a supervisor spools. */
const MAX_TRANSCRIPT_BYTES = 128 * MB;

const filled = z.string().refine((text) => text.trim() !== "", "must not be blank");
const size = z.number().int().min(1).max(10_000);

/** What `run` and `exec` ask of an agent. */
export const taskSchema = z.union([
  z.object({ prompt: filled }),
  z
    .object({
      script: filled.optional(),
      argv: z.array(z.string()).min(1).optional(),
      cwd: z.string().optional(),
      interactive: z.boolean().optional(),
      terminal: z.object({ rows: size, columns: size }).optional(),
    })
    .refine(({ script, argv }) => !script !== !argv, "needs a prompt, a script or an argv"),
]);
export type Task = z.output<typeof taskSchema>;

export const taskJob = z.object({
  kind: z.enum(["run", "exec"]),
  task: taskSchema,
  sandboxId: z.string(),
  after: z.enum(AFTER_JOB),
});
/** One prompt or one command, in a sandbox that a person named or has been told of. */
export type TaskJob = z.output<typeof taskJob>;

export function taskWork({ kind, task, sandboxId, after }: TaskJob): Work {
  return {
    columns: { kind, work: JSON.stringify({ task, sandboxId, after }) },
    sandboxes: () => ({ policyOf: () => "new", idOf: () => sandboxId, isNamed: true, after }),
    async perform(steps) {
      const result = await steps.only((step) => runTask(step, task));
      const exitCode = isObject(result) ? Number(result.exitCode ?? 0) : 0;
      const error = exitCode ? `the command exited with code ${exitCode}` : undefined;
      return { status: error ? "failed" : "succeeded", result: JSON.stringify(result), error, exitCode };
    },
  };
}

async function runTask(step: Step, task: Task): Promise<Json> {
  const { agent } = step.job;
  if ("prompt" in task) return runTurn(step, { prompt: task.prompt, choice: {}, schema: agent.output_schema });
  const { exitCode } = await runCommand(step, {
    choice: {},
    shown: commandText(task),
    maxOutputBytes: 0,
    maxTranscriptBytes: MAX_TRANSCRIPT_BYTES,
    make: () => ({ ...task, env: task.terminal && { TERM: "xterm", LANG: "C.UTF-8" } }),
  });
  return { exitCode, success: exitCode === 0 };
}
