import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JobView } from "../../daemon/api/replies.js";
import { Home } from "../../daemon/home.js";
import type { RunPlace } from "../../daemon/runs/places.js";
import type { RunOptions } from "../../guest/journal/events.js";
import type { RunState } from "../../guest/journal/fold.js";
import { JOURNAL_FILE, runsDirOf } from "../../guest/journal/location.js";
import { bundlePath } from "../../guest/support/bundle.js";
import { UserError } from "../../guest/support/errors.js";
import { currentPaths } from "../../guest/support/paths.js";
import { newRunId, type ResumeRequest, type RunRequest } from "../../guest/workflow/request.js";
import type { ResumedRun } from "../../guest/workflow/resumed-run.js";
import { daemon } from "../connection.js";
import { RunHandle } from "./run-handle.js";

/** A run to be started: on the host, or in a sandbox of `owner`. There `workspace` only says whose files to send. */
export interface Start {
  request: RunRequest;
  owner?: RunPlace["owner"];
  resumed?: ResumedRun;
}

const POLL_MS = 20;

/** A resume that needs nothing but the run: it takes over its script, args, options and place. */
export function resumeOf(
  { place }: RunHandle,
  run: RunState,
  how: Partial<ResumeRequest> = {},
  options: RunOptions = {},
): Start {
  const { owner, runId, dir } = place;
  const request: RunRequest = {
    runId: newRunId(),
    workspace: owner || !run.header ? process.cwd() : run.header.workspace,
    // `dir` is <state root>/workflows/runs/<id>.
    stateRoot: owner ? currentPaths().stateRoot : dirname(dirname(dirname(dir))),
    options,
    resume: { ...how, runId, inherit: true },
  };
  return { request, owner, resumed: { dir, run } };
}

export function orderRun(
  { file, workspace, runId, args, options, resume }: RunRequest,
  owner: NonNullable<Start["owner"]>,
): Promise<JobView> {
  const from = file === undefined ? undefined : { file, dir: workspace };
  return daemon().orderRun(owner.project, owner.agent, { runId, from, args, options, resume });
}

/** Starts a run that outlives this process. It resolves once the script is loaded, and throws if that fails. */
export async function startDetached({ request, owner }: Start): Promise<RunHandle> {
  const { runId } = request;
  const dir = join(owner ? new Home().runsDir(owner.project, owner.agent) : runsDirOf(request.stateRoot), runId);
  if (existsSync(dir)) throw new UserError(`the run id ${runId} is taken: choose another`);
  const refusal = owner ? await watchJob(await orderRun(request, owner), owner.project) : spawnEngine(request);
  for (; ; await sleep(POLL_MS)) {
    const why = await refusal();
    if (existsSync(join(dir, JOURNAL_FILE))) break;
    if (why !== undefined) throw new UserError(why);
  }
  const handle = new RunHandle({ runId, dir, owner });
  const { meta, error, status } = await handle.follow(undefined, (run) => run.meta !== undefined);
  if (!meta) throw new UserError(error?.message ?? `${runId} is ${status}`, 1);
  return handle;
}

/** Tells why it ended, once it has. */
type Refusal = () => Promise<string | undefined>;

async function watchJob({ run_id }: JobView, project: string): Promise<Refusal> {
  return async () => {
    const { run: job } = await daemon().logs(project, { run: run_id, limit: 1 });
    return job?.status === "running" ? undefined : (job?.error ?? "the job has ended");
  };
}

function spawnEngine(request: RunRequest): Refusal {
  const child = spawn(process.execPath, [bundlePath("engine.cjs")], {
    detached: true,
    stdio: ["pipe", "ignore", "pipe"],
  });
  let said = "";
  let closed = false;
  child.stdin.on("error", () => child.stdin.destroy()).end(JSON.stringify(request));
  child.stderr.setEncoding("utf8").on("data", (text) => {
    said += text;
  });
  child.once("close", () => {
    closed = true;
  });
  child.unref();
  (child.stderr as unknown as { unref(): void }).unref();
  return async () => (closed ? said.trim() || "the engine ended at once" : undefined);
}
