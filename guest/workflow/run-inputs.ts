import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { Git } from "../code/index.js";
import { type CallRecord, checkRunId, type Stored, secretsOfRunIn, secretsSealedIn } from "../journal/index.js";
import {
  checkOptions,
  isTooDeep,
  loginsIn,
  MAX_JSON_DEPTH,
  readText,
  Secrets,
  SYSTEM_PROMPT_FILE,
  UserError,
} from "../support/index.js";
import type { Formats } from "./context.js";
import type { RunHost } from "./hosts/run-host.js";
import { type ResolvedOptions, runOptions } from "./options.js";
import type { RunRequest } from "./request.js";
import { recordsOf } from "./resume/records.js";
import { type ResumedRun, withInherited, withUnfinishedReruns } from "./resume/resumed-run.js";
import { optionsOn } from "./routing-checks.js";

/** All that a run starts from, read and checked before anything is written. */
export interface RunInputs {
  host: RunHost;
  formats: Formats;
  /** The request, with what a resume takes over filled in. */
  request: RunRequest;
  options: ResolvedOptions;
  source: string;
  systemPrompt: string;
  secrets: Secrets;
  earlier?: ResumedRun;
  /** The earlier run again, unless nothing of it is to be reused. */
  carried?: ResumedRun;
  records: CallRecord[];
  carriedValues: (Stored | undefined)[];
}

/** Throws a `UserError` for a request that cannot work. */
export async function readInputs(
  asked: RunRequest,
  earlier: ResumedRun | undefined,
  formats: Formats,
  host: RunHost,
): Promise<RunInputs> {
  const request = completeRequest(asked, earlier, formats, host);
  const { runId, workspace, stateRoot, file, args, options: given } = request;
  // A dialect may have names of its own for providers. The caller's is then checked once the script is read.
  const options = optionsOn(host, given.dialectOptions ? { ...given, provider: undefined } : given);
  checkRunId(runId);
  if (!statSync(workspace, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`the workspace ${workspace} is not a folder`);
  const passwords = remotePasswords(workspace); // Git works while the rest is read.
  const source = request.source?.replace(/^\ufeff/, "") ?? readText(String(file), "the workflow file");
  if (isTooDeep(args ?? null)) throw new UserError(`args is nested more than ${MAX_JSON_DEPTH} levels deep`);
  const promptFile = join(stateRoot, SYSTEM_PROMPT_FILE);
  const systemPrompt = existsSync(promptFile) ? readText(promptFile, "the system prompt") : "";

  const carried = request.resume?.reuse === "none" ? undefined : earlier;
  const records = carried ? recordsOf(carried.run) : [];
  const carriedValues = records.flatMap(({ result }) => [result?.value, result?.wholeMessage, result?.trace]);
  const roots = [given.projectDir ?? [], workspace].flat();
  const redacted = await formats.redactedIn({ file: file ?? "<workflow>", text: source }, roots, given);
  const inherited = earlier ? secretsCarried(earlier, records, carriedValues) : [];
  const secrets = Secrets.in(process.env, [...(given.redactEnv ?? []), ...redacted]).with([
    ...inherited,
    ...(await passwords),
  ]);
  return { host, formats, request, options, source, systemPrompt, secrets, earlier, carried, records, carriedValues };
}

/** Returns the secrets in what a resume takes over. It must mask them, although its environment may no longer have them. */
function secretsCarried({ dir, run }: ResumedRun, records: CallRecord[], values: (Stored | undefined)[]): string[] {
  const names = records.map(({ identity, result }) => [identity, result?.effect, result?.saved]);
  return [
    ...secretsSealedIn(dir, [run.header?.script, run.header?.args, ...values]),
    ...secretsOfRunIn(dir, JSON.stringify([run.header, run.snapshots, [...run.reads.keys()], names])),
  ];
}

/** Any `git remote -v`, and many of git's errors, would print these. */
async function remotePasswords(workspace: string): Promise<string[]> {
  const settings = new Git(workspace).maybe(["config", "--get-regexp", "^(remote|url|submodule|lfs)\\."]);
  // A folder outside git can be worked on without the program.
  return loginsIn((await settings.catch(() => undefined)) ?? "");
}

function completeRequest(
  asked: RunRequest,
  earlier: ResumedRun | undefined,
  formats: Formats,
  host: RunHost,
): RunRequest {
  const request = earlier ? withInherited(asked, earlier) : asked;
  const { file, source, options, resume } = request;
  return {
    ...request,
    file: file && !source ? formats.locate(file) : file,
    options: { ...checkOptions(runOptions, options), ...((host.isRehearsal || options.answers) && { mock: true }) },
    resume: earlier && resume && withUnfinishedReruns(resume, earlier.run),
  };
}
