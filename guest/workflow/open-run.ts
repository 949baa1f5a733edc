import { existsSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ControlServer } from "../journal/control.js";
import { type EventBody, JOURNAL_VERSION, type RunHeader, type Stored } from "../journal/events.js";
import { failureOf } from "../journal/faults.js";
import { type RunState, spentBy } from "../journal/fold.js";
import {
  carryMasked,
  claimSuccession,
  costOfChain,
  noteOutputs,
  outputsOf,
  redirections,
  secretsSealedIn,
  storeMasked,
} from "../journal/index.js";
import { checkRunId, findRunDir, linkFromHome, runsDirOf } from "../journal/location.js";
import { maskedInputs } from "../journal/masking.js";
import { SANDBOX_ENV, setting } from "../support/environment.js";
import { UserError } from "../support/errors.js";
import { isTooDeep, type Json, MAX_JSON_DEPTH } from "../support/json.js";
import { Secrets } from "../support/secrets.js";
import { readText } from "../support/text.js";
import { type EventListener, Recorder } from "./recorder.js";
import type { RunRequest } from "./request.js";
import { recordsOf } from "./resume/records.js";
import type { ResumedRun } from "./resume/resumed-run.js";
import { openCode } from "./snapshots/reconcile.js";
import { type Watched, watchWorkspace } from "./snapshots/watched.js";

export interface OpenRun {
  recorder: Recorder;
  header: RunHeader;
  source: string;
  args?: Json;
  controls?: ControlServer;
  watched: Watched;
  /** The workspace was made anew since the resumed run. */
  isNew: boolean;
}

/** Makes a run's folder and journal, with all that it carries over. If this throws, no run exists. */
export async function openRun(
  request: RunRequest,
  earlier: ResumedRun | undefined,
  listener: EventListener,
  /** The variables that the script's own dialect masks. */
  redactedIn: (source: string) => Promise<string[]>,
  reportFolders: string[],
): Promise<OpenRun> {
  const { runId, resume, workspace, args } = request;
  checkRunId(runId);
  if (!statSync(workspace, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UserError(`the workspace ${workspace} is not a folder`);
  }
  const runsDir = runsDirOf(request.stateRoot);
  const source = request.source?.replace(/^\ufeff/, "") ?? readText(String(request.file), "the workflow file");
  if (isTooDeep(args ?? null)) throw new UserError(`args is nested more than ${MAX_JSON_DEPTH} levels deep`);
  const carried = resume?.afresh ? undefined : earlier?.run;
  const records = carried ? recordsOf(carried) : [];
  const values = records.flatMap(({ result }) => [result?.value, result?.wholeMessage]);
  const patterns = [...(request.options.redactEnv ?? []), ...(await redactedIn(source))];
  const { script: oldScript, args: oldArgs } = earlier?.run.header ?? {};
  const secrets = Secrets.in(process.env, patterns).with(
    earlier ? secretsSealedIn(earlier.dir, [oldScript, oldArgs, ...values]) : [],
  );

  /** `codeDir` gets its snapshots. */
  const open = async (
    dir: string,
    codeDir: string,
    store: (value: Json) => Stored,
    dryRun: boolean,
  ): Promise<OpenRun> => {
    noteOutputs(codeDir, [...(earlier ? outputsOf(earlier.dir) : []), ...redirections()]);
    const watched = await watchWorkspace(request, codeDir, reportFolders);
    watched.leftOut.addOwn(request.file ? [request.file] : []);
    const { facts, events, isNew } = await openCode(watched, request, carried && earlier);
    const header = {
      ...headerOf(request, earlier?.run),
      ...facts,
      script: store(source),
      args: args === undefined ? args : store(args),
      masked: maskedInputs({ script: source, args }, secrets),
    };
    const opening: EventBody[] = [{ type: "run_started", ...header }];
    for (const record of records) opening.push({ type: "call_carried", record });
    for (const [key, value] of carried?.reads ?? []) opening.push({ type: "read", key, value });
    if (resume && header.resumedFrom !== resume.runId)
      opening.push({
        type: "log",
        message: `${resume.runId} was resumed already, so this goes on from ${header.resumedFrom}`,
      });
    for (const event of events) opening.push(event);
    return { recorder: new Recorder(dir, opening, listener, dryRun, secrets), header, source, args, watched, isNew };
  };
  if (earlier && resume?.dryRun) {
    const scratch = mkdtempSync(join(tmpdir(), "agent-compose-"));
    process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
    return open(earlier.dir, scratch, (value) => ({ json: secrets.maskValue(value) }), true);
  }

  const runDir = join(runsDir, runId);
  if (existsSync(runDir) || findRunDir(runId)) throw new UserError(`the run id ${runId} is taken: choose another`);
  let controls: ControlServer | undefined;
  let made = false;
  try {
    // In a sandbox the daemon must be able to read the run, whichever user it is.
    mkdirSync(runsDir, { recursive: true, mode: setting(SANDBOX_ENV.sandboxId) ? 0o755 : 0o700 });
    mkdirSync(runDir);
    made = true;
    // Listening comes first: a journal with no end and no socket must mean that the engine is gone.
    controls = await ControlServer.listen(runDir);
    // A rehearsal does not take a real run's place in its chain.
    if (earlier && (!request.options.mock || earlier.run.header?.options.mock))
      await claimSuccession(earlier.dir, runDir);
    if (earlier) for (const value of values) carryMasked(earlier.dir, runDir, value);
    linkFromHome(runDir);
    const opened = await open(runDir, runDir, (value) => storeMasked(runDir, value, secrets), false);
    const noticesDir = setting(SANDBOX_ENV.noticesDir);
    if (noticesDir && runsDir === setting(SANDBOX_ENV.runsDir) && existsSync(noticesDir))
      writeFileSync(join(noticesDir, runId), "");
    return { ...opened, controls };
  } catch (error) {
    controls?.close();
    if (made) rmSync(runDir, { recursive: true, force: true });
    throw error instanceof UserError
      ? error
      : new UserError(`cannot store the run in ${runsDir}: ${failureOf(error).message}`, 1);
  }
}

function headerOf({ runId, workspace, file, options, resume }: RunRequest, earlier: RunState | undefined): RunHeader {
  const before = earlier?.header;
  return {
    version: JOURNAL_VERSION,
    runId,
    generation: before ? before.generation + 1 : 0,
    resumedFrom: before?.runId,
    firstRunId: before?.firstRunId ?? runId,
    forced:
      resume?.rerun?.length || resume?.redo?.length
        ? { rerun: resume.rerun ?? [], redo: resume.redo ?? [] }
        : undefined,
    jobId: setting(SANDBOX_ENV.jobId),
    sandboxId: setting(SANDBOX_ENV.sandboxId),
    workspace,
    file,
    options,
    spentBefore: earlier ? spentBy(earlier) : 0,
    costBefore: earlier && costOfChain(earlier),
  };
}
