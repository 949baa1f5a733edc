import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as z from "zod";
import { listWorkflows } from "../../guest/dialects/index.js";
import { costText, hasEnded, MAX_STORED_BYTES, tokensOf, waitingFor } from "../../guest/journal/index.js";
import { messageOf } from "../../guest/support/index.js";
import { allRunLocations, findRunLocation, whereOf } from "../runs/locations.js";
import { findCall, RunHandle } from "../runs/run-handle.js";
import { type BoardCall, MARKS, type Standing } from "../views/board/board.js";
import { BoardReader } from "../views/board/board-reader.js";
import { valueText } from "../views/board/call-detail.js";
import { reviewText } from "../views/text/review.js";
import { countsText, deniedText, eventLine, statusText } from "../views/text/run-text.js";
import { LIST_PAGE, note, pageOf, TEXT_PAGE, textPage } from "./pages.js";
import { addTool, agentId, cursor, ofRun, projectDir, store } from "./tool.js";

const EVENT_PAGE = 50;
const RECENT_ACTIVITY = 8;
const MAX_WAIT_SECONDS = 50;
/** A status lists first the calls that somebody has to look at. */
const FIRST: Standing[] = ["waiting", "failed", "running"];

const offset = z.number().int().min(0).default(0).describe("A nextOffset from an earlier reply, to read on");

function agentLine(
  { index, label, status, model, tokens, cost, costUsd, question }: BoardCall,
  { run }: BoardReader,
): object {
  return {
    agentId: `a${index}`,
    label: note(label),
    status,
    model,
    tokens,
    cost,
    costUsd,
    denied: note(deniedText(run.calls[index - 1]?.result)),
    error: note(run.calls[index - 1]?.result?.error?.message),
    question: question && { text: note(question.text), choices: question.choices.map(note) },
  };
}

async function waitFor(reader: BoardReader, seconds: number): Promise<void> {
  const until = Date.now() + seconds * 1000;
  await new RunHandle(reader.location).follow(undefined, ({ status }) => status !== "running" || Date.now() >= until);
}

export function addReadTools(server: McpServer): void {
  addTool(server, "workflow_status", {
    description: "How a run stands: its phases, a page of its calls, and once it has ended a page of its report.",
    readOnly: true,
    input: {
      ...ofRun,
      waitSeconds: z
        .number()
        .min(0)
        .max(MAX_WAIT_SECONDS)
        .default(0)
        .describe("First wait so long, while it is running"),
      status: z.enum(Object.keys(MARKS)).optional().describe("List only such calls"),
      cursor,
      offset,
    },
    async run(given) {
      const reader = new BoardReader(findRunLocation(given.runId));
      if (given.waitSeconds) await waitFor(reader, given.waitSeconds);
      const board = await reader.read();
      const { run, location } = reader;
      const { runId, name, status, failedCount, resumedFrom, tokens, reportPath } = board;
      const rank = (call: BoardCall): number =>
        FIRST.includes(call.status) ? FIRST.indexOf(call.status) : FIRST.length;
      const listed = board.calls.filter((call) => call.status === (given.status ?? call.status));
      const { items, nextCursor } = pageOf(
        listed.sort((a, b) => rank(a) - rank(b)),
        given.cursor,
      );
      const agents = items.map((call) => agentLine(call, reader));
      if (given.cursor > 0) return { runId, status, agents, nextCursor };
      const text =
        hasEnded(run) && (reviewText(location.dir, run) ?? valueText(location.dir, run.result, MAX_STORED_BYTES));
      const report = text ? textPage(text, given.offset) : undefined;
      if (given.offset > 0) return { runId, status, report };
      const phases = board.phases.map(({ title, finished, total }) => `${note(title)}: ${finished}/${total}`);
      const problems = board.problems.map((problem) => textPage(problem, 0, TEXT_PAGE / 3).text);
      return {
        ...{
          runId,
          name,
          status,
          waitingFor: waitingFor(run),
          summary: board.statusText,
          failedCount,
          resumedFrom,
          tokens,
          calls: countsText(run),
        },
        ...{ cost: board.cost, costUsd: board.costUsd },
        error: run.error && { code: run.error.code, message: problems.shift() },
        notes: problems.length > 0 ? problems : undefined,
        phases: phases.slice(-LIST_PAGE),
        ...{ agents, nextCursor, reportPath, report },
      };
    },
  });

  addTool(server, "workflow_events", {
    description: "What happened in a run, a line for each event. Pass the cursor back to get only newer ones.",
    readOnly: true,
    input: { ...ofRun, cursor },
    async run(given) {
      const events: object[] = [];
      let [cursor, more] = [given.cursor, false];
      const { status } = await RunHandle.find(given.runId).read((event, run) => {
        if (event.n <= given.cursor) return;
        const text = event.type === "run_ended" ? statusText(run) : eventLine(event, run)?.replace(/\s+/g, " ").trim();
        more ||= text !== undefined && events.length === EVENT_PAGE;
        if (more) return;
        cursor = event.n;
        if (text)
          events.push({
            type: event.type,
            agentId: "index" in event ? `a${event.index}` : undefined,
            text: note(text),
          });
      });
      return { cursor, more, status, events };
    },
  });

  addTool(server, "workflow_agent_detail", {
    description:
      "One call of a run: its result or error, its prompt, recent activity, and why it was or was not reused.",
    readOnly: true,
    input: {
      ...ofRun,
      agentId,
      part: z.enum(["result", "prompt"]).default("result").describe("The text to page"),
      offset,
    },
    async run(given) {
      const reader = new BoardReader(findRunLocation(given.runId));
      const { calls, phases } = await reader.read();
      const call = calls[findCall(reader.run, given.agentId).index - 1] as BoardCall;
      const { activity, prompt, result, error, ...facts } = reader.detail(call.index, given.offset + 2 * TEXT_PAGE);
      const text = given.part === "prompt" ? prompt : result;
      const page = { [given.part]: text === undefined ? text : textPage(text, given.offset) };
      if (given.offset > 0) return page;
      return {
        ...agentLine(call, reader),
        ...{ key: call.key, phase: phases[call.phase]?.title, tools: call.tools, error, ...facts },
        activity: activity.slice(-RECENT_ACTIVITY).map(({ kind, text }) => `${kind}: ${note(text)}`),
        prompt: note(prompt),
        ...page,
      };
    },
  });

  addTool(server, "workflow_list", {
    description:
      "A page of this machine's runs, the latest first. With what: workflows, those that can be run by name.",
    readOnly: true,
    input: { what: z.enum(["runs", "workflows"]).default("runs"), cursor, ...store },
    async run(given) {
      if (given.what === "workflows") {
        const { items, nextCursor } = pageOf(await listWorkflows(projectDir(given.cwd)), given.cursor);
        const workflows = items.map(({ name, origin, description, problem }) => ({
          ...{ name, origin, description: note(description), problem: note(problem) },
        }));
        return { workflows, nextCursor };
      }
      const { items, nextCursor } = pageOf(allRunLocations(), given.cursor);
      const runs: object[] = [];
      for (const location of items) {
        const facts = await new RunHandle(location).read().then(
          (run) => ({
            ...{
              name: run.meta?.name,
              status: run.status,
              waitingFor: waitingFor(run),
              calls: countsText(run),
              tokens: tokensOf(run.usage),
            },
            cost: costText(run.usage),
            startedAt: new Date(run.startedAt).toISOString(),
            where: location.owner ? whereOf(location) : run.header?.workspace,
          }),
          (error) => ({ error: messageOf(error) }),
        );
        runs.push({ runId: location.runId, ...facts });
      }
      return { runs, nextCursor };
    },
  });
}
