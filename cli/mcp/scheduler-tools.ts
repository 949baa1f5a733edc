import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as z from "zod";
import type { JobView } from "../../daemon/api/views.js";
import { findComposeFile } from "../../daemon/compose/find.js";
import { inProject } from "../link/client.js";
import { daemon } from "../link/connection.js";
import { projectName } from "../link/project-name.js";
import { LIST_PAGE, note, textPage } from "./pages.js";
import { addTool, anyJson, projectDir } from "./tool.js";

const project = z.string().optional().describe("A deployed project (default: the one in cwd)");

async function projectOf(given: { project?: string; cwd?: string }): Promise<string> {
  return given.project ?? projectName({ file: findComposeFile(undefined, projectDir(given.cwd)) });
}

function jobReply(
  { short_id, project_name, status, waiting_for, error, runs, result_json }: JobView,
  offset: number,
): object {
  return {
    ...{ jobId: short_id, project: project_name, status, waitingFor: waiting_for, error: note(error) },
    runs: runs.slice(-LIST_PAGE).map(({ run_id, status }) => ({ runId: run_id, status })),
    result: result_json && textPage(result_json, offset),
  };
}

export function addSchedulerTools(server: McpServer): void {
  addTool(server, "scheduler_invoke", {
    description:
      "Start a scheduler of a project that was deployed with agent-compose up, in its sandbox, and return at once. scheduler_status then gives its runs' ids.",
    input: {
      scheduler: z.string().describe("The agent that has it"),
      payload: anyJson.optional().describe("Any JSON value"),
      mock: z.boolean().optional().describe("A dry run: no model is called"),
      project,
    },
    async run(given) {
      const request = { payload: JSON.stringify(given.payload), mock: given.mock };
      return jobReply(
        await daemon().ask(inProject.schedulers[":scheduler"].jobs.$post, {
          param: { project: await projectOf(given), scheduler: given.scheduler },
          json: request,
        }),
        0,
      );
    },
  });
  addTool(server, "scheduler_status", {
    description: "How a job from scheduler_invoke stands: its runs, and a page of its result.",
    readOnly: true,
    input: { jobId: z.string(), project, offset: z.number().int().min(0).default(0) },
    async run(given) {
      const job = await daemon().ask(inProject.jobs[":job"].$get, {
        param: { project: await projectOf(given), job: given.jobId },
      });
      return jobReply(job, given.offset);
    },
  });
}
