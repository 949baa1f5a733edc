// What the page reads of the daemon's projects and jobs.

import type { ProjectListing } from "../../../daemon/api/details.js";
import type { JobQuery } from "../../../daemon/api/requests.js";
import type { JobView } from "../../../daemon/api/views.js";
import { costText } from "../../../guest/journal/index.js";
import { clip } from "../../../guest/support/index.js";
import { api, inProject } from "../../link/client.js";
import { ifDaemonRuns, runningDaemon } from "../../link/connection.js";
import { shownText, textOf } from "../board/call-detail.js";
import { MAX_TEXT_LENGTH } from "./runs.js";
import type { JobReply, JobsReply, ProjectReply, ProjectsReply } from "./shapes.js";

const HISTORY_LENGTH = 10;
const JOBS_PAGE = 20;
const LOG_LENGTH = 1000;

/** Payloads and results can be megabytes, and no list shows them. */
const brief = (job: JobView): JobView => ({
  ...job,
  payload_json: undefined,
  result_json: undefined,
  error: job.error && shownText(job.error),
});

async function schedulingOf(project: string): Promise<Pick<ProjectReply, "schedulers" | "triggers">> {
  const [{ agents, schedulers }, { triggers }] = await Promise.all([
    runningDaemon().ask(inProject.$get, { param: { project } }),
    runningDaemon().ask(inProject.triggers.$get, { param: { project }, query: {} }),
  ]);
  return {
    schedulers: agents.filter(({ name }) => schedulers.some(({ agent_name }) => agent_name === name)),
    triggers,
  };
}

async function projectReply(project: ProjectListing): Promise<ProjectReply> {
  const { runs } = await runningDaemon().ask(inProject.jobs.$get, {
    param: { project: project.name },
    query: { limit: HISTORY_LENGTH },
  });
  return { project, ...(await schedulingOf(project.name)), jobs: runs.map(brief) };
}

export async function projectsReply(): Promise<ProjectsReply> {
  const { projects } = (await ifDaemonRuns(runningDaemon().ask(api.projects.$get, {}))) ?? {};
  return {
    projects: projects && (await Promise.all(projects.filter(({ removed_at }) => !removed_at).map(projectReply))),
  };
}

export async function jobsReply(project: string, filter: JobQuery): Promise<JobsReply> {
  const { runs, next_before } = await runningDaemon().ask(inProject.jobs.$get, {
    param: { project },
    query: { ...filter, limit: JOBS_PAGE },
  });
  const { schedulers, triggers } = await schedulingOf(project);
  return {
    jobs: runs.map(brief),
    older: next_before,
    schedulers: schedulers.map(({ name }) => name),
    triggers,
  };
}

export async function jobReply(project: string, id: string): Promise<JobReply> {
  const { output, prompt, ...job } = await runningDaemon().ask(inProject.jobs[":job"].$get, {
    param: { project, job: id },
  });
  const { events, next_before } = await runningDaemon().ask(inProject.logs.$get, {
    param: { project },
    query: { run: job.id, limit: LOG_LENGTH },
  });
  const { triggers } = await schedulingOf(project);
  const shown = (text: string | undefined): string | undefined => text && clip(shownText(text), MAX_TEXT_LENGTH);
  // A secret may have been masked where JSON had a number.
  const fromJson = (text: string | undefined): string | undefined => {
    try {
      return text && shown(textOf(JSON.parse(text)));
    } catch {
      return shown(text);
    }
  };
  return {
    job: brief(job),
    cost: job.usage && costText(job.usage),
    trigger: triggers.find(
      ({ trigger_id, agent_name }) => trigger_id === job.trigger_id && agent_name === job.agent_name,
    )?.name,
    result: fromJson(job.result_json),
    payload: fromJson(job.payload_json),
    output: shown(output),
    isLogCut: next_before !== undefined,
    log: events.map((line) => ({ ...line, message: shown(line.message), payload_json: shown(line.payload_json) })),
  };
}
