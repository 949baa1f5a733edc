import { agentOf, type Deployment } from "../compose/deployment.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import { SubjectReader } from "../forge/subject-reader.js";
import { reaching } from "../workspaces/fetch-source.js";
import { mirrorNameOf, type Workspaces } from "../workspaces/workspaces.js";
import { fetchPull } from "./branch.js";
import { forgeFor } from "./comments.js";
import { type CommentTarget, commentFact, NO_BRANCH } from "./target.js";

/** Resolves to a reader of an agent's subjects. It fetches their commits into the mirror, where the agent's jobs find them. */
export async function agentReaderOf(
  workspaces: Workspaces,
  deployment: Deployment,
  agent: string,
  target: CommentTarget,
): Promise<SubjectReader> {
  const { remote, records, signal } = target;
  const workspace = agentOf(deployment, agent).workspace as WorkspaceSpec;
  return new SubjectReader(await forgeFor(target, "has no issues or pull requests"), {
    wroteComment: (id) => records.has(NO_BRANCH, commentFact(id)),
    withCommits: (pull, baseCommit, task) =>
      workspaces.inMirror(
        deployment.name,
        mirrorNameOf(deployment, workspace),
        async (mirror) => {
          await mirror.make(async () => pull.commit);
          await fetchPull(reaching(mirror.git, remote, "/", signal), remote, [pull.commit, baseCommit]);
          return task(mirror.git);
        },
        signal,
      ),
  });
}
