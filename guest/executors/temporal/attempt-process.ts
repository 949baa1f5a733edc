// Runs one attempt in a worker's sandbox. It reads an `AttemptInput`, and prints a line of `{spent}` for each
// request to the model, and then a `CallOutput`.

import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { buildWorktree, CodeStore, provenance, removeTree, type StoreFiles } from "../../code/index.js";
import { runOrderedCommand } from "../../process/index.js";
import { abortOnSignals } from "../../process/signals.js";
import { MCP_FILE } from "../../providers/mcp.js";
import type { AgentRequest } from "../../providers/provider.js";
import { SANDBOX_ENV, SYSTEM_PROMPT_FILE, setting } from "../../support/environment.js";
import { messageOf } from "../../support/errors.js";
import { jsonLine } from "../../support/index.js";
import { currentPaths } from "../../support/paths.js";
import { clip } from "../../support/text.js";
import { localExecutor } from "../local.js";
import { importInto, PinnedCopy } from "./pinned.js";
import type { CallOrder, CallOutput, PinnedWorkspace } from "./protocol.js";
import { veiled } from "./veil.js";

export type AttemptInput =
  | { order: CallOrder; pinned: PinnedWorkspace | null }
  /** Comes first, once for each commit. The copies of commits that are not to be `kept` are deleted. */
  | { files: StoreFiles; pinned: PinnedWorkspace; kept: string[] };

const KEPT_ACTIVITY = 200;

const { stateRoot, runtimeRoot } = currentPaths();
const { signal } = abortOnSignals();
const copiesDir = join(runtimeRoot, "pinned");
const copyOf = ({ commit }: PinnedWorkspace): PinnedCopy => new PinnedCopy(join(copiesDir, commit));

/** The agent's own system prompt, MCP servers and programs are the worker's to add. */
function localised(request: AgentRequest, cwd: string, dir: string): AgentRequest {
  const { command, args, modelFlag, promptMode } =
    JSON.parse(setting(SANDBOX_ENV.providers) ?? "{}")[request.provider] ?? {};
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

async function attempt(
  { request, objects = {} }: CallOrder,
  pinned: PinnedWorkspace | null,
  dir: string,
): Promise<CallOutput> {
  const { worktree } = request;
  if (!pinned || !worktree) {
    const cwd = pinned ? join(copyOf(pinned).top, pinned.prefix) : join(dir, "empty");
    mkdirSync(cwd, { recursive: true });
    return runAgentIn(cwd, request, dir);
  }
  const [sent, gained] = [new CodeStore(join(dir, "sent")), new CodeStore(join(dir, "gained")).make()];
  await importInto(sent, pinned.commit, objects);
  const lenders = [copyOf(pinned).store.objects, sent.objects];
  const order = { pin: { ...pinned.pin, commit: worktree.base }, lenders, setUp: provenance()?.setUp, signal };
  const checkout = await buildWorktree(join(dir, "checkout"), gained, order, worktree, pinned.prefix);
  const cwd = join(checkout.top, pinned.prefix);
  const output: CallOutput = worktree.command
    ? { attempt: { text: JSON.stringify(await runOrderedCommand(worktree.command, cwd, signal)) }, activity: [] }
    : await runAgentIn(cwd, request, dir);
  return { ...output, attempt: { ...output.attempt, left: await checkout.take() }, objects: await gained.export() };
}

async function unpack(pinned: PinnedWorkspace, files: StoreFiles, kept: string[]): Promise<void> {
  for (const name of existsSync(copiesDir) ? readdirSync(copiesDir) : [])
    if (!kept.includes(name)) await removeTree(join(copiesDir, name));
  if (!copyOf(pinned).isWhole) await copyOf(pinned).unpack(pinned, files);
}

async function runAgentIn(cwd: string, request: AgentRequest, dir: string): Promise<CallOutput> {
  const seen: Pick<CallOutput, "activity"> = { activity: [] };
  const done = await localExecutor.run(localised(request, cwd, dir), {
    signal,
    onUsage: (usage, model) => process.stdout.write(jsonLine({ spent: { usage, model } })),
    onActivity({ kind, text }) {
      if (seen.activity.length < KEPT_ACTIVITY) seen.activity.push({ kind, text: clip(text, 500) });
    },
  });
  // Its session is on this machine, and the next attempt may be on another. After a cap that is still worth a try.
  return { ...seen, attempt: { ...done, continuable: done.continuable && done.failure?.code === "cap" } };
}

const input = (await json(process.stdin)) as AttemptInput;
const dir = mkdtempSync(join(runtimeRoot, "attempt-"));
try {
  if ("order" in input) {
    const output = await attempt(input.order, input.pinned, dir);
    if (!output.attempt.failure) output.attempt.text = veiled(output.attempt.text, input.order.request);
    process.stdout.write(JSON.stringify(output));
  } else await unpack(input.pinned, input.files, input.kept);
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = 2;
} finally {
  await removeTree(dir);
}
