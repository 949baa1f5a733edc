// Runs one attempt in a worker's sandbox. It reads an `AttemptInput`, and prints a line of `{spent}` for each
// request to the model, and then a `CallOutput`.

import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { removeTree, type StoreFiles } from "../../code/index.js";
import { CallFailure } from "../../journal/index.js";
import { abortOnSignals } from "../../process/signals.js";
import type { AttemptHooks, ProgramSettings } from "../../providers/index.js";
import { MCP_FILE } from "../../providers/mcp.js";
import type { AgentRequest } from "../../providers/provider.js";
import { SYSTEM_PROMPT_FILE } from "../../support/environment.js";
import { messageOf } from "../../support/errors.js";
import { EXIT, jsonLine, readSandbox } from "../../support/index.js";
import { currentPaths } from "../../support/paths.js";
import { clip } from "../../support/text.js";
import type { ContainerStart } from "../container/protocol.js";
import { localExecutor } from "../local.js";
import { AttemptCheckout } from "./attempt-checkout.js";
import { PinnedCopy } from "./pinned.js";
import type { CallOutput, PinnedWorkspace, RemoteCall, RemoteWork } from "./protocol.js";
import { veiled } from "./veil.js";

export type AttemptInput =
  /** `start` is given in a container that is the attempt's own. */
  | { order: RemoteCall; pinned: PinnedWorkspace | null; start?: ContainerStart }
  /** Asks only for the name of the set-up that a call needs. */
  | { setUpOf: RemoteCall; pinned: PinnedWorkspace }
  /** Comes first, once for each commit. The copies of commits that are not to be `kept` are deleted. */
  | { files: StoreFiles; pinned: PinnedWorkspace; kept: string[] };

const KEPT_ACTIVITY = 200;

const { stateRoot, runtimeRoot } = currentPaths();
const { signal } = abortOnSignals();
const sandbox = readSandbox();
const executor = localExecutor(sandbox);
// All the agent's sandboxes have this folder.
const copiesDir = join(String(sandbox.runsDir), "pinned");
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

const checkoutFor = (call: RemoteCall, pinned: PinnedWorkspace, dir: string): Promise<AttemptCheckout> =>
  new AttemptCheckout(call, pinned, copyOf(pinned), sandbox, dir).receive();

async function attempt(
  call: RemoteCall,
  pinned: PinnedWorkspace | null,
  start: ContainerStart | undefined,
  dir: string,
): Promise<CallOutput> {
  // Calls that only read can share a checkout, but not one that was set up: that works at one path alone.
  if (!pinned || !(call.worktree || start || sandbox.source?.setUpCommand)) {
    const cwd = pinned ? join(copyOf(pinned).top, pinned.prefix) : join(dir, "empty");
    mkdirSync(cwd, { recursive: true });
    return runIn(cwd, call, dir);
  }
  const parts = await checkoutFor(call, pinned, dir);
  const checkout = await parts
    .build(start, signal)
    .catch((error) => (error instanceof CallFailure ? error : Promise.reject(error)));
  if (checkout instanceof CallFailure) {
    const { message } = checkout;
    return {
      activity: [],
      result: "request" in call ? { failure: { code: "crash", message } } : { failure: { code: "setup", message } },
    };
  }
  const output = await runIn(join(checkout.top, pinned.prefix), call, dir);
  const left = call.worktree && { checkout: await checkout.take(), objects: await parts.gained.export() };
  if (!start) await checkout.remove();
  return { ...output, ...left };
}

async function unpack(pinned: PinnedWorkspace, files: StoreFiles, kept: string[]): Promise<void> {
  for (const name of existsSync(copiesDir) ? readdirSync(copiesDir) : [])
    if (!kept.includes(name)) await removeTree(join(copiesDir, name));
  if (!copyOf(pinned).isWhole) await copyOf(pinned).unpack(pinned, files);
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
    process.stdout.write(JSON.stringify(await attempt(input.order, input.pinned, input.start, dir)));
  } else if ("setUpOf" in input) {
    process.stdout.write((await (await checkoutFor(input.setUpOf, input.pinned, dir)).setUpName()) ?? "");
  } else await unpack(input.pinned, input.files, input.kept);
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = EXIT.usage;
} finally {
  await removeTree(dir);
}
