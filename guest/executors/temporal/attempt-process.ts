// Runs one attempt in a worker's sandbox. It reads an `AttemptInput`, and prints a line of `{spent}` for each
// request to the model, and then a `CallOutput`.

import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { buildWorktree, CodeStore, foldersIn, removeTree, type StoreFiles } from "../../code/index.js";
import { abortOnSignals } from "../../process/signals.js";
import type { AttemptHooks, ProgramSettings } from "../../providers/index.js";
import { MCP_FILE } from "../../providers/mcp.js";
import type { AgentRequest } from "../../providers/provider.js";
import { SYSTEM_PROMPT_FILE } from "../../support/environment.js";
import { messageOf } from "../../support/errors.js";
import { EXIT, jsonLine, readSandbox } from "../../support/index.js";
import { currentPaths } from "../../support/paths.js";
import { clip } from "../../support/text.js";
import { localExecutor } from "../local.js";
import { importInto, PinnedCopy } from "./pinned.js";
import type { CallOutput, PinnedWorkspace, RemoteCall, RemoteWork } from "./protocol.js";
import { veiled } from "./veil.js";

export type AttemptInput =
  | { order: RemoteCall; pinned: PinnedWorkspace | null }
  /** Comes first, once for each commit. The copies of commits that are not to be `kept` are deleted. */
  | { files: StoreFiles; pinned: PinnedWorkspace; kept: string[] };

const KEPT_ACTIVITY = 200;

const { stateRoot, runtimeRoot } = currentPaths();
const { signal } = abortOnSignals();
const sandbox = readSandbox();
const executor = localExecutor(sandbox);
const copiesDir = join(runtimeRoot, "pinned");
const copyOf = ({ commit }: PinnedWorkspace): PinnedCopy => new PinnedCopy(join(copiesDir, commit));

/** The agent's own system prompt, MCP servers and programs are the worker's to add. */
function localised(request: AgentRequest, cwd: string, dir: string): AgentRequest {
  const { command, args, modelFlag, promptMode }: ProgramSettings = sandbox.providers?.[request.provider] ?? {};
  return {
    ...request,
    cwd,
    dir,
    sessionKey: request.sessionKey ?? request.dir,
    mcpFile: join(stateRoot, MCP_FILE),
    systemPrompt: `${request.systemPrompt}\n\n${readFileSync(join(stateRoot, SYSTEM_PROMPT_FILE), "utf8")}`.trim(),
    program: command || args ? { command, args, modelFlag, promptMode } : request.program,
  };
}

async function attempt(call: RemoteCall, pinned: PinnedWorkspace | null, dir: string): Promise<CallOutput> {
  const { worktree, objects = {} } = call;
  if (!pinned || !worktree) {
    const cwd = pinned ? join(copyOf(pinned).top, pinned.prefix) : join(dir, "empty");
    mkdirSync(cwd, { recursive: true });
    return runIn(cwd, call, dir);
  }
  const [sent, gained] = [new CodeStore(join(dir, "sent")), new CodeStore(join(dir, "gained")).make()];
  await importInto(sent, pinned.commit, objects);
  const alternates = [copyOf(pinned).store.objects, sent.objects];
  const spec = { pin: { ...pinned.pin, commit: worktree.base }, alternates, layer: sandbox.source?.setUp, signal };
  const checkout = await buildWorktree(foldersIn(join(dir, "checkout")), gained, spec, worktree, pinned.prefix);
  const output = await runIn(join(checkout.top, pinned.prefix), call, dir);
  return { ...output, checkout: await checkout.take(), objects: await gained.export() };
}

async function unpack(pinned: PinnedWorkspace, files: StoreFiles, kept: string[]): Promise<void> {
  for (const name of existsSync(copiesDir) ? readdirSync(copiesDir) : [])
    if (!kept.includes(name)) await removeTree(join(copiesDir, name));
  if (!copyOf(pinned).isWhole) await copyOf(pinned).unpack(pinned, files, sandbox.source?.setUp);
}

async function runIn(cwd: string, work: RemoteWork, dir: string): Promise<CallOutput> {
  const activity: CallOutput["activity"] = [];
  const hooks: AttemptHooks = {
    signal,
    onUsage: (usage, model) => process.stdout.write(jsonLine({ spent: { usage, model } })),
    onActivity({ kind, text }) {
      if (activity.length < KEPT_ACTIVITY) activity.push({ kind, text: clip(text, 500) });
    },
  };
  if ("commandRequest" in work)
    return { activity, result: await executor.runCommand({ ...work.commandRequest, cwd }, hooks) };
  const done = await executor.runAgent(localised(work.request, cwd, dir), hooks);
  if (!done.failure) return { activity, result: { ...done, text: veiled(done.text, work.request) } };
  // Its session is on this machine, and the next attempt may be on another. After a cap that is still worth a try.
  return { activity, result: { ...done, continuable: done.continuable && done.failure.code === "cap" } };
}

const input = (await json(process.stdin)) as AttemptInput;
const dir = mkdtempSync(join(runtimeRoot, "attempt-"));
try {
  if ("order" in input) {
    process.stdout.write(JSON.stringify(await attempt(input.order, input.pinned, dir)));
  } else await unpack(input.pinned, input.files, input.kept);
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = EXIT.usage;
} finally {
  await removeTree(dir);
}
