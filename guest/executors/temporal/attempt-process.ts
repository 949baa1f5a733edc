// Runs one attempt in a worker's sandbox. It reads an `AttemptInput`, and prints a line of `{spent}` for each
// request to the model, and then a `CallOutput`.

import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { Checkout } from "../../code/checkout.js";
import { abortOnSignals } from "../../process/signals.js";
import { MCP_FILE } from "../../providers/mcp.js";
import type { AgentRequest } from "../../providers/provider.js";
import { SANDBOX_ENV, SYSTEM_PROMPT_FILE, setting } from "../../support/environment.js";
import { messageOf } from "../../support/errors.js";
import { jsonLine } from "../../support/index.js";
import { currentPaths } from "../../support/paths.js";
import { clip } from "../../support/text.js";
import { localExecutor } from "../local.js";
import { packOf, takePack, unpackWorkspace } from "./git-packs.js";
import type { CallOrder, CallOutput, PinnedWorkspace } from "./protocol.js";

export type AttemptInput =
  | { order: CallOrder; pinned: PinnedWorkspace | null }
  /** Comes first, once for each commit. `pack` is in base64. */
  | { pack: string; pinned: PinnedWorkspace };

const KEPT_ACTIVITY = 200;

const { stateRoot, runtimeRoot, workspace } = currentPaths();
const { signal } = abortOnSignals();
const repositoryOf = ({ commit }: PinnedWorkspace): string => join(workspace, commit);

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
  { request, changes }: CallOrder,
  pinned: PinnedWorkspace | null,
  dir: string,
): Promise<CallOutput> {
  let cwd = pinned ? join(repositoryOf(pinned), pinned.prefix) : join(workspace, "empty");
  mkdirSync(cwd, { recursive: true });
  if (request.branch && !pinned) throw new Error("an isolated call needs a git repository with a commit");
  const checkout = request.branch ? await Checkout.of(cwd, join(dir, "checkout")) : undefined;
  if (checkout) cwd = checkout.cwd;
  if (checkout && changes) {
    await takePack(checkout.cwd, Buffer.from(changes.pack, "base64"));
    await checkout.moveTo(changes.head);
  }

  const seen: Pick<CallOutput, "activity"> = { activity: [] };
  const done = await localExecutor.run(localised(request, cwd, dir), {
    signal,
    onUsage: (usage, model) => process.stdout.write(jsonLine({ spent: { usage, model } })),
    onActivity({ kind, text }) {
      if (seen.activity.length < KEPT_ACTIVITY) seen.activity.push({ kind, text: clip(text, 500) });
    },
  });
  // Its session is on this machine, and the next attempt may be on another. After a cap that is still worth a try.
  const continuable = done.continuable && done.failure?.code === "cap";
  const output: CallOutput = { ...seen, attempt: { ...done, continuable } };
  const made = await checkout?.commit(request.label ?? "agent");
  if (!made || !pinned) return output;
  const pack = await packOf(cwd, made.head, `^${pinned.commit}`);
  return { ...output, changes: { ...made, pack: pack.toString("base64") } };
}

const input = (await json(process.stdin)) as AttemptInput;
const dir = mkdtempSync(join(runtimeRoot, "attempt-"));
try {
  if ("order" in input) process.stdout.write(JSON.stringify(await attempt(input.order, input.pinned, dir)));
  else if (!existsSync(repositoryOf(input.pinned)))
    await unpackWorkspace(repositoryOf(input.pinned), input.pinned, Buffer.from(input.pack, "base64"));
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = 2;
} finally {
  rmSync(dir, { recursive: true, force: true });
}
