import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { findRepository, gitIn } from "../../../guest/code/index.js";
import { UserError } from "../../../guest/support/index.js";
import { daemon } from "../../link/connection.js";
import type { Printed, RemoteCommand } from "../../link/remote-commands.js";
import type { GlobalOptions } from "../../support/command.js";
import { print, printJson } from "../../support/print.js";

const OF_THIS_MACHINE = ["host", "file", "project-name", "cwd"];

function requestOf(command: Command): RemoteCommand {
  const given = command.options.filter(
    (option) =>
      command.getOptionValueSource(option.attributeName()) === "cli" && !OF_THIS_MACHINE.includes(option.name()),
  );
  const entries = given.map((option) => {
    const value = command.getOptionValue(option.attributeName());
    return [option.name(), typeof value === "boolean" ? [] : [value].flat().map(String)];
  });
  return {
    args: command.args,
    options: { ...Object.fromEntries(entries), ...(command.optsWithGlobals().json && { json: [] }) },
  };
}

/** With `keeps`, it resolves to the command's standard output instead of printing it, or to nothing if it failed. */
async function send(name: string, request: RemoteCommand, keeps: boolean = false): Promise<Buffer | undefined> {
  const kept: Buffer[] = [];
  const code = await daemon().command(name, request, ({ stream, base64 }: Printed) => {
    const bytes = Buffer.from(base64, "base64");
    if (keeps && stream === "stdout") kept.push(bytes);
    else process[stream].write(bytes);
  });
  process.exitCode = code;
  return code === 0 ? Buffer.concat(kept) : undefined;
}

async function fetchBundle({ args }: RemoteCommand, { json }: GlobalOptions): Promise<void> {
  const repository = await findRepository(process.cwd());
  if (!repository) throw new UserError(`${process.cwd()} is in no git repository. "workflow diff" prints the changes`);
  const bundle = await send("fetch", { args, options: {} }, true);
  if (!bundle) return;
  const [git, dir] = [gitIn(repository), mkdtempSync(join(tmpdir(), "agent-compose-"))];
  try {
    const file = join(dir, "run.bundle");
    writeFileSync(file, bundle);
    const heads = bundle.length > 0 ? await git.lines(["bundle", "list-heads", file]) : [];
    if (heads.length > 0)
      await git.run(["fetch", "--quiet", "--no-tags", file, "refs/heads/agent-compose/*:refs/heads/agent-compose/*"]);
    const branches = heads.map((line) => line.split(" refs/heads/")).map(([commit, branch]) => ({ branch, commit }));
    if (json) printJson({ branches });
    else print(branches.map(({ branch }) => branch).join("\n") || `${args[0]} changed nothing.`);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/** Runs a `workflow` command on the machine that `--host` names. */
export async function runRemotely(command: Command): Promise<void> {
  const [name, request] = [command.name(), requestOf(command)];
  const options = command.optsWithGlobals<GlobalOptions & { html?: string | true }>();
  if (name === "fetch") return fetchBundle(request, options);
  if (!options.html || options.html === "-") return void (await send(name, request));
  // In `--html RUN`, the flag has taken the id.
  const [runId = String(options.html)] = request.args;
  const path = resolve(options.html === true || options.html === runId ? `${runId}.html` : options.html);
  const html = await send(name, { args: [runId], options: { html: [] } }, true);
  if (!html) return;
  writeFileSync(path, html);
  if (options.json) printJson({ path });
  else print(path);
}
