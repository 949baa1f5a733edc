import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JobView } from "../../daemon/api/views.js";
import type { DirectRun } from "../../daemon/jobs/kinds/direct-run.js";
import { Home } from "../../daemon/support/home.js";
import type { RunState } from "../../guest/journal/index.js";
import { JOURNAL_FILE, runsDirOf } from "../../guest/journal/index.js";
import { currentPaths, EXIT, UserError } from "../../guest/support/index.js";
import type { ResumedRun, ResumeRequest, RunOptions, RunRequest } from "../../guest/workflow/index.js";
import { newRunId } from "../../guest/workflow/index.js";
import { inProject } from "../link/client.js";
import { daemon } from "../link/connection.js";
import type { RunLocation } from "./locations.js";
import { stateRootOf } from "./locations.js";
import { RunHandle } from "./run-handle.js";

/** A run to be started: on the host, or in a sandbox of `owner`. There `workspace` only says whose files to send. */
export interface Start {
  request: RunRequest;
  owner?: RunLocation["owner"];
  resumed?: ResumedRun;
}

const POLL_MS = 20;

/** A resume that needs nothing but the run: it takes over its script, args, options and location. */
export function resumeOf(
  { location }: RunHandle,
  run: RunState,
  how: Partial<ResumeRequest> = {},
  options: RunOptions = {},
): Start {
  const { owner, runId, dir } = location;
  const request: RunRequest = {
    runId: newRunId(),
    workspace: owner || !run.header ? process.cwd() : run.header.workspace,
    stateRoot: owner ? currentPaths().stateRoot : stateRootOf(dir),
    options,
    resume: { ...how, runId, inherit: true },
  };
  return { request, owner, resumed: { dir, run } };
}

export function orderRun(
  { file, workspace, runId, args, options, resume }: RunRequest,
  owner: NonNullable<Start["owner"]>,
  more?: Partial<DirectRun>,
): Promise<JobView> {
  const from = file === undefined ? undefined : { file, dir: workspace };
  return daemon().ask(inProject.agents[":agent"].runs.$post, {
    param: { project: owner.project, agent: owner.agent },
    json: { runId, from, args, options, resume, ...more },
  });
}

/** Starts a run that outlives this process. It resolves once the script is loaded, and throws if that fails. */
export async function startDetached({ request, owner }: Start): Promise<RunHandle> {
  const { runId } = request;
  const dirOf = (): string => (owner ? new Home().runDirOf(owner, runId) : join(runsDirOf(request.stateRoot), runId));
  if (existsSync(dirOf())) throw new UserError(`the run id ${runId} is taken: choose another`);
  const refusal = owner ? await watchJob(await orderRun(request, owner), owner.project) : await watchEngine(request);
  for (; ; await sleep(POLL_MS)) {
    const why = await refusal();
    if (existsSync(join(dirOf(), JOURNAL_FILE))) break;
    if (why !== undefined) throw new UserError(why);
  }
  const handle = new RunHandle({ runId, dir: dirOf(), owner });
  const { meta, error, status } = await handle.follow(undefined, (run) => run.meta !== undefined);
  if (!meta) throw new UserError(error?.message ?? `${runId} is ${status}`, EXIT.failed);
  return handle;
}

/** Tells why it ended, once it has. */
type Refusal = () => Promise<string | undefined>;

async function watchJob({ run_id }: JobView, project: string): Promise<Refusal> {
  return async () => {
    const { run: job } = await daemon().ask(inProject.logs.$get, {
      param: { project },
      query: { run: run_id, limit: 1 },
    });
    return job?.status === "running" ? undefined : (job?.error ?? "the job has ended");
  };
}

async function watchEngine(request: RunRequest): Promise<Refusal> {
  const { spawnEngine } = await import("../../guest/start/index.js");
  const child = spawnEngine(request, { detached: true });
  let said = "";
  let closed = false;
  child.stderr?.setEncoding("utf8").on("data", (text) => {
    said += text;
  });
  child.once("close", () => {
    closed = true;
  });
  child.unref();
  (child.stderr as unknown as { unref(): void }).unref();
  return async () => (closed ? said.trim() || "the engine ended at once" : undefined);
}
