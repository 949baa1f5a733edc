import { existsSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod";
import { canRun } from "../../guest/providers/index.js";
import { EXIT, UserError } from "../../guest/support/index.js";
import { driverOf, imageOf, serviceImagesOf, tagsOf } from "../compose/agent-image.js";
import type { Definition, Deployment } from "../compose/deployment.js";
import { agentOf, schedulersOf } from "../compose/deployment.js";
import { guestProvidersOf } from "../compose/named-providers.js";
import { withEachRepository } from "../compose/repositories.js";
import { declaredNameOf } from "../compose/repository-names.js";
import { projectSchema } from "../compose/schema.js";
import { timeLimitsIn } from "../compose/time-limits.js";
import { withEarlierIds } from "../compose/trigger-ids.js";
import { declaredTriggers } from "../compose/triggers.js";
import { checkNetworks, credentialWarnings } from "../gateway/readiness.js";
import { fetchSkills } from "../sandbox/skills.js";
import { prepareVolumes } from "../sandbox/volumes.js";
import { runScriptThread } from "../scheduler/script/thread.js";
import { proxiesIn } from "../support/docker-config.js";
import { workspaceSource } from "../workspaces/folder-source.js";
import { checkImage, localProgramWarnings } from "./agent-programs.js";
import type { Services } from "./services.js";
import { historyWarnings, operationWarnings } from "./up-warnings.js";

const texts = z.record(z.string(), z.string());

export const upRequest = z.object({
  project: projectSchema,
  settings: z.object({
    driver: z.enum(["docker", "local"]).optional(),
    dockerHost: z.string().optional(),
    defaultImage: z.string().optional(),
    defaultModel: z.string().optional(),
    timeLimits: texts.optional(),
  }),
  credentials: texts,
  /** Build arguments for the default guest image. */
  guestArgs: texts,
  /** Its file gives no name, so it has its folder's. */
  isUnnamed: z.boolean().optional(),
  /** The command's environment, for Docker's credential helpers. It is not stored. */
  userEnv: texts.optional(),
});
export type UpRequest = z.output<typeof upRequest>;

export interface Upped {
  before?: Deployment;
  after: Deployment;
  /** An image was built or pulled. */
  imagesChanged: boolean;
  warnings: string[];
}

/** Deploys a project. Whatever can fail comes first, so that a failure leaves the deployed project as it was. */
export function up(services: Services, request: UpRequest, progress: (line: string) => void): Promise<Upped> {
  const { store, clock, sandboxes } = services;
  const { name } = request.project.spec;
  return services.projectLocks.run(name, async () => {
    const full = services.disk.trouble();
    if (full) throw new UserError(full, EXIT.failed);
    if (request.isUnnamed) refuseNamesake(store.projects.find(name), request.project.file);
    const spec = withEachRepository(request.project.spec);
    const earlier = store.projects.find(name);
    const wasLocal = earlier?.settings.driver === "local" && earlier.file === request.project.file;
    const settings = {
      ...request.settings,
      driver: request.settings.driver ?? (wasLocal ? ("local" as const) : undefined),
    };
    const definition: Definition = { ...request.project, spec, settings, triggers: {}, skills: {} };
    for (const [agent, scheduler] of schedulersOf(definition)) {
      const { script } = scheduler;
      const triggers = script
        ? (await runScriptThread(agent, script)).triggers
        : declaredTriggers(name, declaredNameOf(agent), scheduler);
      definition.triggers[agent] = withEarlierIds(triggers, store.projects.find(name)?.triggers[agent]);
    }
    checkNetworks(definition);
    timeLimitsIn(process.env); // A mistake in the daemon's own shows here, where somebody reads it.
    await prepareEquipment(services, definition);
    const notes = new Set<string>();
    const imagesChanged = await prepareImages(services, definition, request, progress, (line) => notes.add(line));
    for (const agent of agentsOn("local", definition))
      for (const line of await localProgramWarnings(definition, agent)) notes.add(line);

    const before = store.projects.find(name);
    store.db.transaction(() => {
      store.projects.save(definition, request.credentials);
      clock.arm(definition);
      services.subjects.arm();
    });
    const after = store.projects.active(name);
    const hasAgent = (id: string): boolean => Object.hasOwn(after.spec.agents, store.sandboxes.get(id)?.agent ?? "");
    const dropsAgents = Object.keys(before?.spec.agents ?? {}).some(
      (agent) => !Object.hasOwn(after.spec.agents, agent),
    );
    if (dropsAgents) await sandboxes.stopAll(name, (id) => hasAgent(id) || sandboxes.isInUse(id));

    const swept = services.keeper.sweep();
    if (after.spec.retention?.max_bytes) await swept;
    const excess = after.spec.retention?.max_bytes && services.keeper.retention.excesses.get(name);
    const all = [
      ...notes,
      ...warningsFor(services, after, before),
      ...operationWarnings(services, after, before),
      ...(await historyWarnings(after)),
      ...(excess ? [excess] : []),
    ];
    // What holds for each of an agent's repositories is said once.
    const warnings = [...new Set(all.map((line) => line.replace(/^([\w-]+)@[\w.-]+/, "$1")))];
    return { before, after, imagesChanged, warnings };
  });
}

/** Two folders of one name would share their sticky workspaces, state and history. A project that has moved may. */
function refuseNamesake(before: Deployment | undefined, file: string): void {
  if (!before || !existsSync(before.file) || realpathSync(dirname(before.file)) === realpathSync(dirname(file))) return;
  throw new UserError(
    `the project ${before.name} is that of ${before.file}, and this folder has the same name. Give this one its own, with a line such as "name: ${before.name}-2" in ${file}`,
  );
}

async function prepareEquipment({ home, drivers }: Services, definition: Definition): Promise<void> {
  const { spec, settings, file } = definition;
  for (const [name, agent] of Object.entries(spec.agents)) {
    if (!agent.enabled) continue;
    if (agent.publish?.signing_key && !canRun("ssh-keygen", process.env.PATH))
      throw new UserError(
        `${name} has a signing_key, which needs ssh-keygen on the daemon's machine: install OpenSSH's client`,
        EXIT.failed,
      );
    if (agent.workspace?.provider === "file") workspaceSource(definition, agent.workspace);
    if (agent.skills?.length) {
      definition.skills[name] = await fetchSkills(home, dirname(file), name, agent.skills);
    }
    if (agent.scheduler?.triggers?.some(({ checkout }) => checkout) && agent.workspace?.provider !== "git")
      throw new UserError(`${name} has a trigger with checkout, which needs a workspace with provider: git`);
    if (agent.workspace?.read_only && driverOf(agent, settings) === "local")
      throw new UserError(`${name} has a read_only workspace, which the local driver cannot enforce`, EXIT.unsupported);
    if (serviceImagesOf(agent).length > 0 && driverOf(agent, settings) === "local")
      throw new UserError(`${name} has services, which the local driver cannot run`, EXIT.unsupported);
    if (!agent.volumes?.length && (agent.workspace?.mode !== "mount" || driverOf(agent, settings) === "local"))
      continue;
    if (driverOf(agent, settings) === "local")
      throw new UserError(`${name} has volumes, which the local driver cannot mount`, EXIT.unsupported);
    await prepareVolumes(home, (await drivers.docker(settings.dockerHost ?? null)).engine, definition, agent);
  }
}

function agentsOn(driver: "docker" | "local", { spec, settings }: Definition): string[] {
  return Object.entries(spec.agents).flatMap(([name, agent]) =>
    agent.enabled && driverOf(agent, settings) === driver ? name : [],
  );
}

async function prepareImages(
  { drivers }: Services,
  definition: Definition,
  { guestArgs, userEnv }: UpRequest,
  progress: (line: string) => void,
  note: (line: string) => void,
): Promise<boolean> {
  const { settings, file } = definition;
  const names = agentsOn("docker", definition);
  if (names.length === 0) return false;
  const agents = names.map((name) => agentOf(definition, name));
  const proxies = proxiesIn(userEnv ?? process.env, settings.dockerHost);
  if (Object.keys(proxies).length > 0) definition.settings = { ...settings, proxies };
  const { Images } = await import("../sandbox/docker/images.js");
  const { engine, guestPrograms } = await drivers.docker(settings.dockerHost ?? null);
  const images = new Images(engine, userEnv, guestArgs, progress, await guestProvidersOf(definition, names), note);
  // Builds first: one agent may run in what another builds.
  for (const agent of new Map(agents.map((one) => [one.build, one])).values())
    if (agent.build) await images.build(tagsOf(agent), agent.build, file);
  for (const agent of agents.filter(({ build }) => !build)) {
    agent.image = (await images.standInFor(imageOf(agent, settings))) ?? agent.image;
    await images.ensure(imageOf(agent, settings));
  }
  for (const image of new Set(agents.flatMap(serviceImagesOf))) await images.ensure(image);
  for (const name of names) {
    const { need, warnings } = await checkImage({ images, guestPrograms }, definition, name);
    if (need) definition.guestNeeds = { ...definition.guestNeeds, [name]: need };
    for (const line of warnings) note(line);
  }
  return images.changed;
}

function warningsFor({ store }: Services, after: Deployment, before: Deployment | undefined): string[] {
  const warnings: string[] = [];
  if (before && !before.removed && before.file !== after.file) {
    warnings.push(`this replaces the project of the same name that was deployed from ${before.file}`);
  }
  for (const [name, agent] of Object.entries(after.spec.agents)) {
    if (!agent.enabled) continue;
    if (driverOf(agent, after.settings) === "local")
      warnings.push(`${name} uses the local driver, which isolates nothing: its commands run as you, on this machine`);
  }
  if (after.settings.driver === "local")
    warnings.push('each later "up" keeps the local driver, until "up --driver docker"');
  return [...warnings, ...credentialWarnings(store, after)];
}
