import type { Secrets } from "../../guest/support/index.js";
import { declaredNameOf } from "../compose/repository-names.js";
import type { AgentRemote } from "../forge/agent-remote.js";
import { OUR_CHECKS } from "../forge/marks.js";
import type { Store } from "../store/store.js";
import type { CommentTarget, Records } from "./target.js";

/** What all agents have written to a repository, and what this one has. */
export interface AgentRecords extends Records {
  hasOwn(branch: string, fact: string): boolean;
}

/** Returns where an agent's comments go. Changes need more, which only a job has. */
export function agentTargetOf(
  { runCode }: Store,
  { project, agent }: { project: string; agent: string },
  remote: AgentRemote,
  rest: { secrets: Secrets; signal: AbortSignal },
): CommentTarget & { records: AgentRecords; url: string } {
  const author = `${project} ${declaredNameOf(agent)}`;
  const own = (fact: string): string => `by ${author} ${fact}`;
  const records: AgentRecords = {
    note: (branch, facts) => runCode.notePublished(remote.url, branch, [...facts, ...facts.map(own)]),
    has: (branch, fact) => runCode.wasPublished(remote.url, branch, fact),
    hasOwn: (branch, fact) => runCode.wasPublished(remote.url, branch, own(fact)),
  };
  return { ...remote, ...rest, author, statusName: OUR_CHECKS + declaredNameOf(agent), records };
}
