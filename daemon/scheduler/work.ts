import * as z from "zod";
import type { Json } from "../../guest/support/json.js";
import { MB, shellQuote } from "../../guest/support/text.js";
import type { Call } from "./calls.js";
import { runCommand } from "./command.js";
import { runTurn } from "./turn-call.js";

/** As much as a supervisor spools. */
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

/** What a job does when that is not its scheduler's to say. */
export interface Work {
  task: Task;
  sandboxId: string;
  /** What becomes of the sandbox, unless it is sticky. `leave` changes nothing about it. */
  after: "stop" | "keep" | "remove" | "leave";
}

export function commandText({ script, argv }: { script?: string; argv?: string[] }): string {
  return script ?? argv?.map(shellQuote).join(" ") ?? "";
}

export async function runTask(call: Call, task: Task): Promise<Json> {
  const { agent } = call.job;
  if ("prompt" in task) return runTurn(call, { prompt: task.prompt, place: {}, schema: agent.output_schema });
  const { exitCode } = await runCommand(call, {
    place: {},
    shown: commandText(task),
    maxOutputBytes: 0,
    maxTranscriptBytes: MAX_TRANSCRIPT_BYTES,
    make: () => ({ ...task, env: task.terminal && { TERM: "xterm", LANG: "C.UTF-8" } }),
  });
  return { exitCode, success: exitCode === 0 };
}
