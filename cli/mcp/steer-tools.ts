import { existsSync } from "node:fs";
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as z from "zod";
import { hasEnded, loadValue } from "../../guest/journal/index.js";
import { shellQuote, UserError } from "../../guest/support/index.js";
import { optionsOf } from "../../guest/workflow/index.js";
import { trueQuestion, waitingCall } from "../runs/questions.js";
import { findCall, RunHandle } from "../runs/run-handle.js";
import { type Start, startDetached } from "../runs/start.js";
import { type Steering, steer } from "../runs/steer.js";
import { type Approval, approval, type Consent, decide, type Verdict } from "./approvals.js";
import { note } from "./pages.js";
import { FOR_THE_USER, type Person, personAt } from "./person.js";
import { addTool, agentId, ofRun } from "./tool.js";

/** A resume reads the file as it is now, so it needs an approval as a first run does. One in a sandbox needs none. */
async function decideOnResume(handle: RunHandle, given: Consent): Promise<Verdict> {
  const { header, error } = await handle.read();
  if (!header || handle.location.owner) return { options: {} };
  const { file, script, workspace, firstRunId } = header;
  const isGone = !file || !existsSync(file);
  const storedScript = isGone && script ? String(loadValue(handle.location.dir, script)) : undefined;
  const wasStopped = error?.code === "needs-approval";
  return decide({ file, storedScript, workspace, options: optionsOf(header), wasStopped }, firstRunId, given);
}

async function send(
  given: { runId: string; agentId?: string; approval?: Approval },
  steering: Steering,
  person?: Person,
): Promise<object> {
  const consent = { said: given.approval, person };
  const earlier = RunHandle.find(given.runId);
  const run = await earlier.read();
  const startsRun =
    steering.type === "restart-call"
      ? hasEnded(run) || findCall(run, steering.call).result
      : steering.type === "resume" && hasEnded(run);
  // Asked first, since a redo stops the live run before it starts the new one.
  const known = startsRun ? await decideOnResume(earlier, consent) : undefined;
  if (known && "refusal" in known) return known.refusal;
  const start = async ({ request, owner }: Start): Promise<RunHandle> => {
    const verdict = await decideOnResume(earlier, consent);
    if ("refusal" in verdict) throw new UserError(JSON.stringify(verdict.refusal));
    return startDetached({ request: { ...request, options: verdict.options }, owner });
  };
  const { handle, message } = await steer(earlier, steering, start);
  const resumedFrom = handle === earlier ? undefined : earlier.runId;
  const { status } = await handle.read();
  const command = steering.type.replace("-call", "-agent");
  return { runId: handle.runId, resumedFrom, agentId: given.agentId, command, status, message };
}

export function addSteerTools(server: McpServer): void {
  addTool(server, "workflow_pause", {
    description: "Let a run's running calls finish, and start no other until it is resumed.",
    input: ofRun,
    run: (given) => send(given, { type: "pause" }),
  });
  addTool(server, "workflow_resume", {
    description:
      "Lift a pause. A run that has ended goes on as a new run, with a new runId, which reuses every finished call that is unchanged.",
    input: { ...ofRun, approval },
    run: (given, signal) => send(given, { type: "resume" }, personAt(server, signal)),
  });
  addTool(server, "workflow_stop", {
    description: "End a run and its agents. It can be resumed.",
    input: ofRun,
    run: (given) => send(given, { type: "stop" }),
  });
  addTool(server, "workflow_stop_agent", {
    description: "Fail one call that is under way. The run goes on.",
    input: { ...ofRun, agentId },
    run: (given) => send(given, { type: "stop-call", call: given.agentId }),
  });
  addTool(server, "workflow_restart_agent", {
    description:
      "Start a call again. A finished one is redone with all that came after it, under a new runId, once running calls have finished.",
    input: { ...ofRun, agentId, approval },
    run: (given, signal) => send(given, { type: "restart-call", call: given.agentId }, personAt(server, signal)),
  });
  addTool(server, "workflow_approve", {
    description:
      "Have the user answer a question that a run is waiting on. If your client can ask them, it does. Otherwise the reply has the command with which they answer.",
    input: {
      ...ofRun,
      agentId: agentId.optional(),
      answer: z.string().optional().describe("A choice to put into that command"),
    },
    async run(given, signal) {
      const { handle, call } = await waitingCall(RunHandle.find(given.runId), given.agentId);
      const { index, question } = call;
      const person = personAt(server, signal);
      const { id: shown, text, detail, choices } = await trueQuestion(handle, index, question);
      if (!person) {
        const choice = choices.find((one) => one.toLowerCase() === given.answer?.trim().toLowerCase()) ?? "CHOICE";
        const command = `agent-compose workflow approve ${handle.runId} a${index} --answer ${shellQuote(choice)}`;
        const reason = `This client cannot ask the user, and the run goes on waiting. ${FOR_THE_USER}`;
        return {
          runId: handle.runId,
          cancelled: true,
          needsApproval: true,
          reason,
          command,
          choices: choices.map(note),
        };
      }
      const box = detail && "With a no, what should change?";
      const answer = await person([text, detail].filter(Boolean).join("\n\n"), choices, box);
      if (answer === undefined)
        return { runId: handle.runId, cancelled: true, reason: "the user gave no answer, and the run goes on waiting" };
      const { choice, words } = answer;
      return send({ ...given, runId: handle.runId }, { type: "approve", call: index, answer: choice, words, shown });
    },
  });
}
