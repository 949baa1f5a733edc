import {
  createReadStream,
  createWriteStream,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  type Stats,
  statSync,
} from "node:fs";
import { basename, dirname, join, posix, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import type { WorkspaceView } from "../../../daemon/api/routes/sandboxes.js";
import { shortId } from "../../../daemon/support/ids.js";
import { diffTrees } from "../../../guest/code/index.js";
import { openRunFile, readRun, worktreesOf } from "../../../guest/journal/index.js";
import { EXIT, messageOf, oneLine, plural, UserError } from "../../../guest/support/index.js";
import { inProject } from "../../link/client.js";
import { daemon, refuseRemote } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import { withRunCode } from "../../runs/changes.js";
import { findRunLocation } from "../../runs/locations.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { formatSize, print, printJson, table, warn } from "../../support/print.js";

export function addFileCommands(program: Command): void {
  onRun(
    program
      .command("files <id>")
      .description("list the files that a run made or changed, or all in a sandbox's workspace")
      .option("-a, --all", "for a run: all in its workspace"),
    "files 9b1e44c07a2d",
    (options: FilesOptions, id: string) => files(id, options),
  );
  onRun(
    program
      .command("cp <id[:path]> <destination>")
      .description('copy out what "files" lists, or one file or folder of the workspace'),
    "cp 9b1e44c07a2d:report.md .",
    (options: GlobalOptions, source: string, destination: string) => copy(source, destination, options),
  );
}

// A guest wrote these folders, and may still be writing. Only plain files are read, and no link is followed.

/** A file's time comes from a coarser clock than a job's. */
const CLOCK_SLACK_MS = 10;

interface Found {
  workspace: WorkspaceView;
  /** From the workspace. */
  path: string;
  stats: Stats;
}

export interface FilesOptions extends GlobalOptions {
  all?: boolean;
}

export async function files(reference: string, options: FilesOptions): Promise<void> {
  const { workspaces, runIds } = await workspacesOf("files", reference, options, options.all === true);
  const inBranches = await filesInBranches(runIds);
  const found = workspaces.flatMap((workspace) => (options.all ? allIn(workspace) : madeIn(workspace)));
  const rows = found.map(({ workspace, path, stats }) => ({
    path,
    sandbox_id: workspace.sandbox_id,
    size_bytes: stats.size,
    modified_at: stats.mtime.toISOString(),
    host_path: join(workspace.path, path),
  }));
  if (options.json) return printJson({ files: rows, changes: inBranches });
  print(
    table(rows, {
      SANDBOX: (row) => shortId(row.sandbox_id),
      SIZE: (row) => formatSize(row.size_bytes),
      MODIFIED: (row) => row.modified_at,
      PATH: (row) => row.path,
    }),
  );
  for (const { run_id, branch, paths } of inBranches)
    print(
      `\nOn ${branch}, for "agent-compose workflow fetch ${run_id}":\n${paths.map((path) => `  ${oneLine(path)}`).join("\n")}`,
    );
}

export async function copy(source: string, destination: string, options: GlobalOptions): Promise<void> {
  const [, reference = "", given] = /^([^:]*)(?::(.*))?$/s.exec(source) ?? [];
  const path = posix.relative("/workspace", posix.resolve("/workspace", given ?? ".")) || ".";
  if (path.split("/")[0] === "..")
    throw new UserError(`${given} is outside /workspace, and only the workspace can be copied from`);
  const { workspaces } = await workspacesOf("cp", reference, options, given !== undefined);
  const found = workspaces.flatMap((workspace) =>
    given === undefined ? madeIn(workspace) : [...walk(workspace, path)],
  );
  if (found.length === 0)
    throw new UserError(
      given === undefined ? `${reference} made no files` : `${reference} has no plain file at ${given}`,
    );

  // As cp(1) has it: what is named goes into a folder that exists, and otherwise becomes the destination.
  const isFolder = destination.endsWith("/") || statSync(destination, { throwIfNoEntry: false })?.isDirectory();
  const root = isFolder ? join(destination, basename(path)) : destination;
  const copied: string[] = [];
  for (const file of found) {
    const target = join(root, relative(path, file.path));
    await copyFile(file, target).then(
      () => copied.push(target),
      (error) => warn(`${file.path} was not copied: ${messageOf(error)}`),
    );
  }
  if (options.json) printJson({ copied });
  else print(`Copied ${plural(copied.length, "file")} to ${root}`);
  if (copied.length < found.length)
    throw new UserError(`${plural(found.length - copied.length, "file")} could not be copied`, EXIT.failed);
}

/** With `whole`, a stopped sandbox gets back the files that it shares with its source. */
async function workspacesOf(
  command: string,
  reference: string,
  options: GlobalOptions,
  whole: boolean,
): Promise<{ workspaces: WorkspaceView[]; runIds: string[] }> {
  refuseRemote(command);
  if (!reference) throw new UserError("give the id of a run or a sandbox");
  const param = { project: await projectName(options), reference };
  return daemon().ask(inProject.workspaces[":reference"].$get, { param, query: { whole: whole ? "true" : undefined } });
}

/** What runs made in worktrees, which is in no workspace. */
async function filesInBranches(runIds: string[]): Promise<{ run_id: string; branch: string; paths: string[] }[]> {
  const found: Awaited<ReturnType<typeof filesInBranches>> = [];
  for (const run_id of runIds) {
    const location = findRunLocation(run_id);
    const run = readRun(location.dir);
    if (!worktreesOf(run).some(({ base }) => base)) continue;
    await withRunCode(location, run, async ({ git, changes }) => {
      for (const { branch, base, commit } of changes.filter(({ call }) => call))
        found.push({ run_id, branch, paths: (await diffTrees(git, base, commit)).map(({ path }) => path) });
    });
  }
  return found;
}

/** Less git's own files, which are of no use without the daemon's mirror. */
function allIn(workspace: WorkspaceView): Found[] {
  return [...walk(workspace, ".")].filter(({ path }) => !path.split("/").includes(".git"));
}

/** For a job, what was last changed while it ran. For a sandbox, all. */
function madeIn(workspace: WorkspaceView): Found[] {
  const { from_ms, until_ms = Infinity } = workspace;
  const all = allIn(workspace);
  if (from_ms === undefined) return all;
  const isMade = ({ stats }: Found): boolean =>
    stats.mtimeMs >= from_ms - CLOCK_SLACK_MS && stats.mtimeMs <= until_ms + CLOCK_SLACK_MS;
  return all.filter(isMade);
}

function* walk(workspace: WorkspaceView, path: string): Generator<Found> {
  const full = join(realpathSync(workspace.path), path);
  try {
    if (!existsSync(dirname(full)) || realpathSync(dirname(full)) !== dirname(full)) return;
    const stats = lstatSync(full, { throwIfNoEntry: false });
    if (stats?.isFile()) yield { workspace, path, stats };
    else if (stats?.isDirectory())
      for (const name of readdirSync(full).sort()) yield* walk(workspace, join(path, name));
    else if (stats) warn(`${path} is left out: it is a link or a special file`);
  } catch (error) {
    warn(`${path} is left out: ${messageOf(error)}`);
    process.exitCode = EXIT.failed;
  }
}

async function copyFile({ workspace, path, stats }: Found, target: string): Promise<void> {
  mkdirSync(dirname(target), { recursive: true });
  // No further than it reached when it was listed, or a file that keeps growing would never be done.
  const from = createReadStream("", { fd: openRunFile(workspace.path, path), end: Math.max(stats.size - 1, 0) });
  await pipeline(from, createWriteStream(target, { mode: stats.mode & 0o100 ? 0o777 : 0o666 }));
}
