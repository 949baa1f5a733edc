import { createInterface } from "node:readline";
import type { JobView } from "../../../daemon/api/views.js";
import type { Task } from "../../../daemon/jobs/kinds/task.js";
import type { JobProgress } from "../../../daemon/jobs/progress.js";
import { EXIT, plain, UserError } from "../../../guest/support/index.js";
import { ofJob } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { warn } from "../../support/print.js";
import { attend, SIGNALS } from "./attend.js";

// What `run` and `exec` share: one prompt or command in a sandbox, with this terminal attached.

export type OnOutput = (stream: "stdout" | "stderr", text: string) => void;

/** The part of a command that `-i` and `-t` ask for. */
export function attachment(interactive?: boolean, tty?: boolean): object {
  const { rows, columns } = process.stdout;
  return { interactive, terminal: tty ? { rows: rows || 24, columns: columns || 80 } : undefined };
}

export function checkAttachment({
  interactive,
  tty,
  json,
}: {
  interactive?: boolean;
  tty?: boolean;
  json?: boolean;
}): void {
  if (tty && !interactive) throw new UserError("-t needs -i");
  if (interactive && json) throw new UserError("-i cannot be combined with --json");
}

/** Runs a task to its end. Its output goes to `onOutput`, or else to this command's own streams. */
export async function runTask(task: Task, start: () => Promise<JobView>, onOutput?: OnOutput): Promise<JobView> {
  const { interactive, terminal } = "prompt" in task ? { interactive: false, terminal: undefined } : task;
  const unfinished = new Set<NodeJS.WriteStream>();
  const show: OnOutput = (name, text) => {
    const stream = process[name];
    // A command gets the terminal only where the user gave it one. What it writes to a file or a pipe is data.
    stream.write(terminal || (!stream.isTTY && !("prompt" in task)) ? text : plain(text));
    if (text.endsWith("\n")) unfinished.delete(stream);
    else unfinished.add(stream);
  };
  const take = (news: JobProgress): void => {
    if (news.type === "output" && news.stream !== "prompt") (onOutput ?? show)(news.stream, news.text);
    else if (news.type === "log" && /stop_failed|waiting/.test(news.logType)) warn(news.message ?? news.logType);
  };
  const isRaw = terminal && process.stdin.isTTY;
  if (isRaw) process.stdin.setRawMode(true);
  try {
    return await attend(start, { take, withOutput: true, onStarted: ({ id }) => interactive && void feed(id) });
  } finally {
    if (isRaw) process.stdin.setRawMode(false);
    if (interactive) process.stdin.destroy();
    for (const stream of unfinished) stream.write("\n");
  }
}

async function feed(jobId: string): Promise<void> {
  const client = daemon();
  try {
    for await (const chunk of process.stdin)
      await client.ask(ofJob.input.$post, { param: { job: jobId }, json: { base64: chunk.toString("base64") } });
    await client.ask(ofJob.input.$post, {
      param: { job: jobId },
      json: { base64: Buffer.alloc(0).toString("base64") },
    });
  } catch (error) {
    // Otherwise the command has ended, which is told where it is followed.
    if ((error as UserError).exitCode === EXIT.noDaemon)
      await client
        .ask(ofJob.stop.$post, { param: { job: jobId }, json: { reason: "its input was cut off" } })
        .catch(() => undefined);
  }
}

/** Gives this command the job's outcome. A command's own exit code is passed on, with nothing said. */
export function endAs({ status, error, exit_code = 1, result_json }: JobView): void {
  if (status === "succeeded") return;
  if (result_json === undefined)
    throw new UserError(status === "canceled" ? `the run was canceled: ${error}` : String(error), EXIT.failed);
  process.exitCode = exit_code >= 1 && exit_code <= 125 ? exit_code : 1;
}

/** Runs `first`, and then each line of input, until `/exit`, the end of input or a run that fails. */
export async function converse(
  first: string | undefined,
  send: (line: string) => Promise<JobView>,
  withPrompt?: boolean,
): Promise<void> {
  let job = first ? await send(first) : undefined;
  if (job && job.status !== "succeeded") return endAs(job);
  const ask = (): unknown => withPrompt && process.stderr.write(`${job?.agent_name}@${job?.sandbox_short_id}:> `);
  // The terminal's own line editing, so that Ctrl-C stays a signal while a run goes on.
  const lines = createInterface({ input: process.stdin, terminal: false });
  for (const signal of SIGNALS) process.once(signal, () => lines.close());
  ask();
  for await (const line of lines) {
    if (line.trim() === "/exit") break;
    if (line.trim()) job = await send(line);
    if (job && job.status !== "succeeded") break;
    ask();
  }
  process.stdin.destroy();
  if (job) endAs(job);
}
