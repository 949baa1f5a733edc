import * as z from "zod";
import { readWithCompanions } from "../../guest/dialects/index.js";
import { isBuiltIn, readText, sha256 } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import { allow, fileRequest, takeAllowance } from "../workflows/allowances.js";
import { FOR_THE_USER, type Person } from "./person.js";

export const approval = z
  .enum(["once", "always", "deny"])
  .optional()
  .describe("deny starts nothing. The others allow nothing: the user is asked, or the reply has a command for them");
export type Approval = z.output<typeof approval>;

export interface Subject {
  file?: string;
  /** Stands for a file that is gone. */
  storedScript?: string;
  workspace: string;
  options: RunOptions;
  /** The engine has ended its run before a call that would write. */
  wasStopped?: boolean;
}

export interface Risk {
  /** Of the file, of those that it may use, and of where and with what rights it runs. */
  hash: string;
  /** What its text shows that it can do to this machine. The engine catches whatever does not show. */
  writes: string[];
  usesShell: boolean;
}

const WRITING_AGENT = /["'`](workspace-write|danger(ously)?-full-access|worktree)["'`]|permissions\W+full\b/;

export async function riskOf({ file, storedScript, workspace, options }: Subject): Promise<Risk> {
  const isOnDisk = file !== undefined && storedScript === undefined;
  const text = isOnDisk ? readText(file, "the workflow file") : (storedScript ?? "");
  const companions = isOnDisk ? [...(await readWithCompanions(file, workspace, options))] : [];
  const own = file && isBuiltIn(file) ? "" : text;
  const { permissions = "read-only", allowShell, mock } = options;
  const usesShell = allowShell === true || /\bshell\s*\(/.test(own);
  const writes = [
    !mock && (permissions !== "read-only" || WRITING_AGENT.test(own)) && "its agents may change files",
    usesShell && "it runs shell commands",
    /\btool\s*\(\s*\{/.test(own) && "it runs the project's tools",
  ].filter((reason) => typeof reason === "string");
  return {
    hash: sha256(JSON.stringify([text, companions.sort(), workspace, permissions, Boolean(mock), options.allowEnv])),
    writes,
    usesShell,
  };
}

/** What the model says that the user said, which can only refuse a run, and the way to ask them, if there is one. */
export interface Consent {
  said: Approval;
  person?: Person;
}

export type Verdict = { options: RunOptions } | { refusal: object };

/** The options to add to the run, or the reply that says why it does not start. */
export async function decide(subject: Subject, firstRunId: string, { said, person }: Consent): Promise<Verdict> {
  const refuse = (reason: string, more?: object): Verdict => ({
    refusal: { cancelled: true, reason, workflowPath: subject.file, ...more },
  });
  if (said === "deny") return refuse("the user denied it");
  const { hash, writes, usesShell } = await riskOf(subject);
  const allowed = { options: { allowShell: usesShell } };
  if (takeAllowance(hash, firstRunId)) return allowed;
  if (writes.length === 0 && !subject.wasStopped && !(person && said)) return { options: { refuseWrites: true } };

  const how = `can write on this machine: ${writes.join("; ") || "it may change files or run commands"}.`;
  const request = { hash, question: `Run ${subject.file ?? "this workflow"} in ${subject.workspace}? It ${how}` };
  if (!person) {
    const command = `agent-compose workflow allow ${fileRequest(request)}`;
    return refuse(`This workflow ${how} ${FOR_THE_USER} Then repeat this call.`, { needsApproval: true, command });
  }
  const given = (await person(request.question, approval.unwrap().options))?.choice;
  if (given !== "once" && given !== "always") return refuse("the user denied it");
  allow(request, given);
  takeAllowance(hash, firstRunId);
  return allowed;
}
