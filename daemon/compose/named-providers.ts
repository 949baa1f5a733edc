import { posix } from "node:path";
import { providersNamedInFile } from "../../guest/dialects/index.js";
import { DEFAULT_PROVIDER, providerNamed, resolveProvider } from "../../guest/providers/index.js";
import { agentOf } from "./deployment.js";
import { passedThrough, providerOf } from "./exposure.js";
import { runOptionsIn } from "./run-options.js";
import type { AgentSpec, Project, WorkflowEntry } from "./schema.js";

const entriesOf = ({ scheduler }: AgentSpec): WorkflowEntry[] =>
  [scheduler, ...(scheduler?.triggers ?? [])].flatMap((one) => one?.workflow ?? []);

/** Returns the workflow files that an agent runs, each with the provider of its calls that name none. */
function workflowsOf({ files }: Project, agent: AgentSpec): { file: string; text: string; usual: string }[] {
  return Object.entries(files).flatMap(([file, text]) => {
    const entry = entriesOf(agent).find((one) => posix.normalize(one.file) === file);
    if (!entry && !agent.scheduler?.script?.includes(file)) return [];
    return { file, text, usual: runOptionsIn(entry ?? {}).provider ?? agent.provider ?? DEFAULT_PROVIDER };
  });
}

/** Resolves to the providers without which one of an agent's workflows is refused. */
export async function providersInWorkflows(project: Project, name: string): Promise<string[]> {
  const names: string[] = [];
  for (const { file, text, usual } of workflowsOf(project, agentOf(project, name)))
    names.push(...(await providersNamedInFile({ file, text })).map((one) => one ?? usual));
  return names;
}

/** No scheduler names the files that a workflow calls, and a worker has no schedulers, so any agent may run these. */
async function providersInOtherFiles(project: Project): Promise<(string | undefined)[]> {
  const named = Object.values(project.spec.agents).flatMap((agent) =>
    workflowsOf(project, agent).map(({ file }) => file),
  );
  const others = Object.entries(project.files).filter(([file]) => !named.includes(file));
  return (await Promise.all(others.map(([file, text]) => providersNamedInFile({ file, text })))).flat();
}

/** Resolves to every provider that the project names for an agent's sandboxes. */
export async function providersOf(project: Project, name: string): Promise<string[]> {
  const [{ spec }, agent] = [project, agentOf(project, name)];
  const { script = "" } = agent.scheduler ?? {};
  // A WorkflowSpec runs the project's other agents as profiles, in this one's sandbox.
  const hasProfiles = workflowsOf(project, agent).some(({ file }) => /\.(ya?ml|json)$/i.test(file));
  const names = [
    ...(hasProfiles ? Object.values(spec.agents) : [agent]).map((one) => providerOf(spec, one)),
    ...entriesOf(agent).map((entry) => runOptionsIn(entry).provider),
    ...passedThrough(spec, agent),
    ...Object.keys(spec.providers ?? {}),
    ...(await providersInWorkflows(project, name)),
    ...(await providersInOtherFiles(project)),
    ...[...script.matchAll(/\b(?:provider|agent)["']?\s*:\s*["'`]([\w-]+)["'`]/g)].map(([, named]) => named),
  ];
  return [...new Set(names.flatMap((one) => (one && providerNamed(one, spec.providers) ? one : [])))];
}

/** Resolves to the built-in providers behind all those that these agents name. The guest image gains them. */
export async function guestProvidersOf(project: Project, agents: string[]): Promise<string[]> {
  const names = (await Promise.all(agents.map((name) => providersOf(project, name)))).flat();
  return [...new Set(names.map((name) => resolveProvider(name, project.spec.providers).provider))];
}
