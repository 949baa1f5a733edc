// The role that each route needs over TCP. One that is not listed here is refused to everybody.

import { isObject, type Json, type JsonObject } from "../../guest/support/index.js";
import type { Role } from "../store/tokens.js";

/** A function gets the request's body. */
export type Need = Role | ((body: JsonObject) => Role);

const all = (role: Role, routes: string): [string, Role][] =>
  routes
    .trim()
    .split(/\s*\n\s*/)
    .map((route) => [route, role]);
const commands = (names: string): string => names.replace(/(\S+) ?/g, "POST /commands/$1\n");
const fieldsOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});

const RUN = "/api/projects/:project/agents/:agent/runs/:run";

export const NEEDS: Record<string, Need> = {
  ...Object.fromEntries([
    ...all(
      "viewer",
      `GET /metrics
      GET /api/version
      GET /api/attention
      GET /api/events
      GET /api/questions
      GET /api/questions/:id
      GET /api/usage
      GET /api/projects
      GET /api/projects/:project
      GET /api/projects/:project/batches/:batch
      GET /api/projects/:project/jobs
      GET /api/projects/:project/jobs/:job
      GET /api/projects/:project/logs
      GET /api/projects/:project/pulls
      GET /api/projects/:project/sandboxes
      GET /api/projects/:project/transcripts
      GET /api/projects/:project/triggers
      GET /api/jobs/:job/progress
      GET /api/jobs/:job/transcript
      GET ${RUN}/dismissals
      GET /page/home
      GET /page/projects
      GET /page/projects/:project/jobs
      GET /page/projects/:project/jobs/:job
      GET /page/projects/:project/pulls
      GET /page/runs
      GET /page/runs/:run
      GET /page/runs/:run/calls/:index
      GET /page/runs/:run/calls/:index/change
      GET /page/runs/:run/calls/:index/questions/:id
      GET /page/runs/:run/dismissals
      GET /page/runs/:run/calls/:index/transcript
      ${commands("runs status watch logs report diff questions")}`,
    ),
    ...all(
      "approver",
      `POST /api/jobs/:job/retry
      POST /api/jobs/:job/stop
      POST ${RUN}/dismissals
      POST /page/jobs/:job/retry
      POST /page/jobs/:job/stop
      POST /api/jobs/:job/clearance
      POST /page/jobs/:job/clearance
      POST /page/answers
      POST /page/runs/:run/clearance
      POST /page/runs/:run/offer
      POST /page/runs/:run/findings/:finding/dismissals
      ${commands("approve dismiss pause stop stop-agent restart-agent")}`,
    ),
    ...all(
      "admin",
      `POST /api/shutdown
      POST /api/projects
      DELETE /api/projects/:project
      GET /api/projects/:project/inspection
      POST /api/projects/:project/schedulers/:scheduler/jobs
      POST /api/projects/:project/job-prunes
      POST /api/projects/:project/agents/:agent/jobs
      POST /api/projects/:project/agents/:agent/runs
      POST ${RUN}/fetched
      POST /api/projects/:project/sandboxes/:sandbox
      POST /api/projects/:project/sandboxes/:sandbox/jobs
      POST /api/projects/:project/sandbox-prunes
      GET /api/projects/:project/workspaces/:reference
      POST /api/jobs/:job/input
      POST /api/notify/test
      POST /api/images/build
      POST /api/images/pull
      POST /api/images/list
      POST /api/images/inspect
      POST /api/images/remove
      GET /api/tokens
      POST /api/tokens
      DELETE /api/tokens/:name
      ALL /api/webhook-sources/*
      POST /agentcompose.v2.RunService/RunAgent
      POST /agentcompose.v2.RunService/StartAgentRun
      POST /page/daemon
      POST /page/projects/:project/schedulers/:scheduler/jobs
      ${commands("fetch prune")}`,
    ),
  ]),
  [`POST ${RUN}/control`]: ({ control }) => (fieldsOf(control).type === "set-cap" ? "admin" : "approver"),
  // To go on as it was is a retry. More money or other code is more than that.
  "POST /page/runs/:run/controls": (body) =>
    ["maxCost", "tokenBudget", "restore"].some((name) => name in body) ? "admin" : "approver",
  "POST /commands/resume": ({ options }) =>
    ["max-cost", "latest", "restore"].some((name) => name in fieldsOf(options)) ? "admin" : "approver",
};
