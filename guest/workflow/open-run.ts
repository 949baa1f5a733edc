import type { Executor } from "../executors/index.js";
import {
  costOfChain,
  type EventBody,
  JOURNAL_VERSION,
  noteOutputs,
  outputsOf,
  type RunHeader,
  redirections,
  spentBy,
} from "../journal/index.js";
import { maskedInputs } from "../journal/masking.js";
import { isBuiltIn } from "../support/bundle.js";
import { lazy } from "../support/index.js";
import type { OpenRun, RunBase } from "./context.js";
import type { RunFolder } from "./recorder.js";
import { type EventListener, Recorder } from "./recorder.js";
import { isByDaemon } from "./request.js";
import { optionsOn } from "./routing-checks.js";
import type { RunInputs } from "./run-inputs.js";
import { RunLog } from "./run-log.js";
import { lookupOf, ownFilesOf, rootsOf } from "./script/dialect.js";
import { readingsOf } from "./script/readings.js";
import { CodeRecord } from "./snapshots/code-record.js";
import { openCode } from "./snapshots/open-code.js";
import type { Restorer } from "./snapshots/restore.js";
import { trackWorkspace } from "./snapshots/tracked-workspace.js";
import { Checkouts } from "./worktrees/checkouts.js";

/** Takes the first snapshot, and begins the journal with all that a resume carries over. */
export async function openRun(
  inputs: RunInputs,
  folder: RunFolder,
  restorer: Restorer,
  listener: EventListener,
): Promise<OpenRun> {
  const { host, formats, request, options, source, systemPrompt, secrets, earlier, carried } = inputs;
  const { stateRoot, file, args, resume } = request;
  noteOutputs(folder.codeDir, [...(earlier ? outputsOf(earlier.dir) : []), ...redirections()]);
  const workspace = await trackWorkspace(request, host, folder.codeDir, formats.reportFolders);
  workspace.excluded.addWorkflowFiles(file ? [file] : []);
  const start = headerOf(inputs);
  const { facts, events } = await openCode(workspace, start, resume && carried && { resume, ...carried }, restorer);
  const header: RunHeader = {
    ...start,
    ...facts,
    script: folder.store(source),
    args: args === undefined ? args : folder.store(args),
    masked: maskedInputs({ script: source, args }, secrets),
  };
  const recorder = new Recorder(folder, [...openingOf(inputs, header), ...events], secrets, listener);
  const log = new RunLog(recorder);
  const warn = (message: string): void => log.warnOnce(message);
  return {
    ...{ host, formats, header, options, stateRoot, systemPrompt, resume, recorder, log, warn },
    asked: request.options,
    read: readingsOf(recorder),
    makeReportFolder: folder.makeReportFolder,
    code: new CodeRecord(workspace, recorder, warn),
    checkouts: new Checkouts({ workspace, header, stateRoot, host, options, warn }),
  };
}

/** Reads the script, which may bring options of its own. */
export async function loadScript(
  opened: OpenRun,
  { source: text, request: { file, args } }: RunInputs,
  executorFor: (run: OpenRun) => Promise<Executor>,
): Promise<RunBase> {
  const { formats, host, asked, code } = opened;
  const script = await formats.readScript(
    { file: file ?? "<workflow>", text },
    { ...lookupOf(opened, file), args },
    asked.dialect,
  );
  const run =
    script.options || asked.dialectOptions ? { ...opened, options: optionsOn(host, script.options ?? asked) } : opened;
  code.workspace.excluded.addWorkflowFiles(ownFilesOf(script, file, run));
  const { answers } = run.options;
  return {
    ...run,
    script,
    executor: await executorFor(run),
    // A broken tool in the code under review must not stop a built-in workflow, which has its own.
    tools: lazy(() => formats.findTools(isBuiltIn(run.header.file ?? "") ? [] : rootsOf(run))),
    answerSheet: lazy(async () => answers && new (await import("./calls/answer-sheet.js")).AnswerSheet(answers)),
  };
}

function openingOf({ request: { resume }, records, carried }: RunInputs, header: RunHeader): EventBody[] {
  const opening: EventBody[] = [{ type: "run_started", ...header }];
  for (const record of records) opening.push({ type: "call_carried", record });
  for (const [key, value] of carried?.run.reads ?? []) opening.push({ type: "read", key, value });
  if (resume && header.resumedFrom !== resume.runId)
    opening.push({
      type: "log",
      message: `${resume.runId} was resumed already, so this goes on from ${header.resumedFrom}`,
    });
  return opening;
}

function headerOf({ request: { runId, workspace, file, options, resume }, earlier, host }: RunInputs): RunHeader {
  const before = earlier?.run.header;
  const { rerun = [], redo = [], reuse } = resume ?? {};
  return {
    version: JOURNAL_VERSION,
    runId,
    generation: before ? before.generation + 1 : 0,
    resumedFrom: before?.runId,
    firstRunId: before?.firstRunId ?? runId,
    forced: rerun.length + redo.length > 0 ? { rerun, redo } : undefined,
    reuseAll: reuse === "all" || (isByDaemon({ reuse }) && before?.reuseAll) || undefined,
    jobId: host.jobId,
    sandboxId: host.sandboxId,
    workspace,
    file,
    options,
    spentBefore: earlier ? spentBy(earlier.run) : 0,
    costBefore: earlier && costOfChain(earlier.run),
  };
}
