import { existsSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { Home } from "../../../daemon/support/home.js";
import type { Settings } from "../../../guest/dialects/odw/index.js";
import {
  errorOf,
  exitCodeOf,
  loadProject,
  missingFolders,
  OdwError,
  Story,
} from "../../../guest/dialects/odw/index.js";
import { SourceError } from "../../../guest/isolate/index.js";
import type { RunState } from "../../../guest/journal/index.js";
import { failureOf, runsDirOf } from "../../../guest/journal/index.js";
import { codeOf, type JsonObject, messageOf, present, UserError } from "../../../guest/support/index.js";
import type { RunOptions } from "../../../guest/workflow/index.js";
import { optionsOf } from "../../../guest/workflow/index.js";
import type { Start } from "../../runs/start.js";
import type { GlobalOptions } from "../../support/command.js";
import { print, printFields, printJson, safeJson, tell, warn } from "../../support/print.js";
import type { Manners } from "../../views/text/attached.js";
import { type Validation, validateWorkflow } from "../../workflows/validate.js";
import { standsInFor } from "../names.js";
import type { OdwFlags } from "./flags.js";
import { dialectOptionsOf } from "./flags.js";
import { prettyLine, prettySummary, verboseBlock } from "./pretty.js";

// How the `workflow` commands behave for an Open Dynamic Workflow file: its report modes and its exit codes.

/** What is known of the workflow that a command is about. `target` is how it was named. */
export interface Subject {
  dialect?: string;
  target?: string;
  earlier?: RunState;
}

type Flags = OdwFlags & GlobalOptions;

/** A name may be unknown only because the configuration looks for it in the wrong place. */
function explained(error: unknown, flags: Flags): unknown {
  if (error instanceof SourceError) return new OdwError("WORKFLOW_VALIDATION_ERROR", error.message);
  if (codeOf(error) !== "WORKFLOW_TARGET_NOT_FOUND") return error;
  try {
    const project = loadProject({ roots: [process.cwd()], options: { dialectOptions: dialectOptionsOf(flags) } });
    const [missing] = project.config.workflow ? missingFolders(project, "workflow") : [];
    return missing ? new OdwError("WORKFLOW_DISCOVERY_FAILED", `${messageOf(error)}\n${missing.message}`) : error;
  } catch (mistake) {
    return mistake;
  }
}

/** Prints an error as the report mode wants it, and gives it its exit code. */
export function refusalOf(error: unknown, flags: Flags): UserError {
  const { report, json } = flags;
  const coded = explained(error, flags);
  const code = codeOf(coded);
  const exitCode = !(coded instanceof UserError) ? 8 : code ? exitCodeOf({ code }) : coded.exitCode;
  if (!json && report && report !== "pretty")
    print(
      safeJson({
        schemaVersion: "open-dynamic-workflow.error.v1",
        status: "failed",
        exitCode,
        error: errorOf(failureOf(coded)),
      }),
    );
  return new UserError(messageOf(coded), exitCode);
}

export async function checked(
  file: string,
  dir: string,
  options: RunOptions,
): Promise<Validation & { settings?: Settings }> {
  if (!existsSync(file)) throw new OdwError("WORKFLOW_FILE_NOT_FOUND", `there is no workflow file ${file}`);
  return validateWorkflow(file, { dir, options });
}

export function printDryRun({ meta, file, settings }: Awaited<ReturnType<typeof checked>>, flags: Flags): void {
  if (flags.json || (flags.report ?? "pretty") !== "pretty") {
    printJson({ dryRun: true, meta, file, settings });
    return;
  }
  const {
    provider,
    model,
    concurrency,
    timeoutMs,
    report,
    outDir = "",
    outDirSource,
    profile,
    verbose,
  } = settings ?? {};
  printFields({
    "Dry run": meta.name,
    "Workflow file": relative(process.cwd(), file),
    Description: meta.description,
    Phases: meta.phases?.map(({ title }) => title).join(", "),
    "Default provider": provider,
    "Global default model": model,
    Concurrency: `${concurrency}`,
    Timeout: `${timeoutMs} ms`,
    "Report mode": report,
    "Verbose logging": verbose ? "enabled" : undefined,
    "Artifacts root": resolve(outDir),
    "Output-root source": verbose ? outDirSource : undefined,
    "Selected profile": verbose ? profile : undefined,
  });
  print("No providers were invoked.");
}

/** Checks the file, so that a mistake starts no run, and decides how its run is shown. */
export async function mannersFor(
  { request, owner }: Start,
  flags: Flags,
  { earlier, target }: Subject,
): Promise<Manners> {
  const { header } = earlier ?? {};
  const stored = header ? optionsOf(header) : {};
  const dialectOptions = {
    ...stored.dialectOptions,
    ...request.options.dialectOptions,
    ...(present({
      target,
      report: flags.report,
      noCache: request.resume?.reuse === "none" || undefined,
    }) as JsonObject),
  };
  request.options.dialectOptions = dialectOptions;
  const options = { ...stored, ...present(request.options), dialectOptions };
  // A resume in a sandbox, or of a file that is gone, has nothing here to check.
  const file = request.file ?? (!owner && header?.file && existsSync(header.file) ? header.file : undefined);
  const { meta, settings } = file
    ? await checked(file, request.workspace, options).catch((error) => {
        // The resume named no profile, so it is the command that cannot be carried out.
        const isGone = earlier && /^PROFILE_(FILE_)?NOT_FOUND$/.test(codeOf(error) ?? "") && !flags.profile;
        throw isGone ? new OdwError("CLI_USAGE_ERROR", messageOf(error)) : error;
      })
    : ({} as Partial<Awaited<ReturnType<typeof checked>>>);
  if (meta && earlier?.meta && meta.name !== earlier.meta.name)
    throw new OdwError(
      "WORKFLOW_RESUME_TARGET_CHANGED",
      `${file} is now the workflow "${meta.name}", and the run was one of "${earlier.meta.name}"`,
    );

  const mode = flags.report ?? settings?.report ?? "pretty";
  const exitCode = (run: RunState): number => (run.error ? exitCodeOf(run.error) : 8);
  // Unasked, a run shows as those of every dialect do.
  if (mode === "pretty" && !flags.report && !settings?.verbose && !standsInFor()) return { exitCode };
  const dirOf = (runId: string): string =>
    owner ? new Home().runDirOf(owner, runId) : join(runsDirOf(request.stateRoot), runId);
  let story: Story | undefined;
  return {
    exitCode,
    output: {
      event(event, run) {
        if (event.type === "run_started") story = new Story(dirOf(event.runId), run);
        if (event.type === "log" && event.level) warn(event.message);
        for (const told of story?.take(event) ?? []) {
          const line = mode === "jsonl" ? safeJson(told) : mode === "pretty" && prettyLine(told);
          if (line) print(line);
          const block = settings?.verbose && verboseBlock(told);
          if (block) (mode === "pretty" ? print : tell)(block);
        }
      },
      end() {
        if (mode === "json") printJson(story?.report());
        else if (mode === "pretty" && story) print(prettySummary(story.report()));
      },
    },
  };
}
