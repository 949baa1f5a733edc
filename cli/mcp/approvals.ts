import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { readWithCompanions } from "../../guest/dialects/index.js";
import { homePath, isBuiltIn, readText, sha256 } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import type { Person } from "./person.js";

export const approval = z
  .enum(["once", "always", "deny"])
  .optional()
  .describe("The user's own answer, needed only if the workflow can write. always holds until its files change");
export type Approval = z.output<typeof approval>;

export interface Subject {
  file?: string;
  /** Stands for a file that is gone. */
  storedScript?: string;
  workspace: string;
  options: RunOptions;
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
  return { hash: sha256(JSON.stringify([text, companions.sort(), workspace, permissions])), writes, usesShell };
}

/** With no `firstRunId`, that of "always". An approval given once also covers the resumes of its run. */
const recordOf = (hash: string, firstRunId: string = ""): string =>
  join(homePath(), "workflows", "approved", sha256(hash + firstRunId));

export const isApproved = ({ hash }: Risk, firstRunId?: string): boolean =>
  existsSync(recordOf(hash)) || existsSync(recordOf(hash, firstRunId));

/** What the model says that the user said, and the way to ask them instead. Where there is one, the model's word is not taken. */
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
  const risk = await riskOf(subject);
  let given: string | undefined = person ? undefined : said;
  if (person && (said || risk.writes.length > 0) && !isApproved(risk, firstRunId)) {
    const how = risk.writes.join("; ") || "it may change files or run commands";
    given = await person(
      `Run ${subject.file ?? "this workflow"} in ${subject.workspace}? It can write on this machine: ${how}.`,
      approval.unwrap().options,
    );
    if (given !== "once" && given !== "always") return refuse("the user denied it");
  }
  if (given) {
    const record = recordOf(risk.hash, given === "once" ? firstRunId : undefined);
    mkdirSync(dirname(record), { recursive: true, mode: 0o700 });
    writeFileSync(record, `${subject.file}\n`);
  }
  if (isApproved(risk, firstRunId)) return { options: { allowShell: risk.usesShell } };
  if (risk.writes.length === 0) return { options: { refuseWrites: true } };
  const reason = `This workflow can write on this machine: ${risk.writes.join("; ")}. Ask the user, and pass their answer as approval.`;
  return refuse(reason, { needsApproval: true });
}
