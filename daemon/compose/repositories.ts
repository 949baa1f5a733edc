// An agent whose workspace lists `repositories` is deployed once for each, under a name such as `fixer@team.app`. So its
// state, cached answers, set-ups, sandboxes and triggers are that repository's, by the rules that hold for any agent.

import { didYouMean, isObject, UserError } from "../../guest/support/index.js";
import type { RepositorySpec } from "./equipment.js";
import { repositoryNameOf, stepsOf } from "./repository-names.js";
import type { AgentSpec, ComposeSpec, WorkflowEntry } from "./schema.js";

function forRepository({ workspace, scheduler, ...agent }: AgentSpec, repository: RepositorySpec): AgentSpec {
  const { name: _name, image, args, ...own } = repository;
  const withArgs = <Holder extends { workflow?: WorkflowEntry }>(holder: Holder): Holder => {
    const { workflow } = holder;
    const usual = isObject(workflow?.args) ? workflow.args : {};
    return workflow && args ? { ...holder, workflow: { ...workflow, args: { ...usual, ...args } } } : holder;
  };
  const stated = Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
  return {
    ...agent,
    ...(image && { image, build: undefined }),
    workspace: workspace && { ...workspace, ...(own.token && { app: undefined }), ...stated, repositories: undefined },
    scheduler: scheduler && { ...withArgs(scheduler), triggers: scheduler.triggers?.map(withArgs) },
  };
}

export function withEachRepository(spec: ComposeSpec): ComposeSpec {
  const entries = Object.entries(spec.agents).flatMap(
    ([name, agent]): [string, AgentSpec][] =>
      agent.workspace?.repositories?.map((one) => [`${name}@${repositoryNameOf(one)}`, forRepository(agent, one)]) ?? [
        [name, agent],
      ],
  );
  return { ...spec, agents: Object.fromEntries(entries) };
}

/** Returns the deployed agents that stand for one with `repositories`, or none for any other name. */
export const agentsFor = ({ agents }: ComposeSpec, name: string): string[] =>
  Object.keys(agents).filter((one) => one.startsWith(`${name}@`));

/** Picks among those by a repository's name, its address, or the end of its path. */
export function pickRepositories(spec: ComposeSpec, name: string, wanted: string[]): string[] {
  const all = agentsFor(spec, name);
  const picked = wanted.map((given) => {
    const path = given.includes(":")
      ? stepsOf(given).join("/")
      : given
          .trim()
          .toLowerCase()
          .replace(/\.git$/, "");
    const named = all.filter((one) => one === `${name}@${path}`);
    const fits = (one: string): boolean =>
      `/${stepsOf(String(spec.agents[one]?.workspace?.url)).join("/")}`.endsWith(`/${path}`);
    const [found, another] = named.length > 0 ? named : all.filter(fits);
    if (another)
      throw new UserError(`--repo ${given} could be ${found} or ${another}: add its owner, as in team/${given}`);
    if (found) return found;
    const known = all.map((one) => String(stepsOf(String(spec.agents[one]?.workspace?.url)).at(-1)));
    throw new UserError(`${name} has no repository "${given}".${didYouMean(given, known)}`);
  });
  return wanted.length > 0 ? all.filter((one) => picked.includes(one)) : all;
}
