// `up` finds out which programs each agent needs, and whether its image has them or the guest image has to bring them.

import { posix } from "node:path";
import { canRun, type NeededProgram, programsOf } from "../../guest/providers/index.js";
import { EXIT, isInside, messageOf, UserError } from "../../guest/support/index.js";
import { GUEST_COMMANDS, GUEST_IMAGE, imageOf, isGuestImage } from "../compose/agent-image.js";
import { agentOf, type Definition, declaredEnvOf, type GuestNeed } from "../compose/deployment.js";
import { providersInWorkflows, providersOf } from "../compose/named-providers.js";
import type { GuestPrograms } from "../sandbox/docker/guest-programs.js";
import type { ImageContents } from "../sandbox/docker/image-contents.js";
import type { Images } from "../sandbox/docker/images.js";
import { DriverUnavailable } from "../sandbox/driver.js";
import { mountsOf } from "../sandbox/volumes.js";

interface Sources {
  images: Images;
  guestPrograms: GuestPrograms;
}

function programsFor(definition: Definition, name: string, providers: string[]): NeededProgram[] {
  return programsOf(providers, definition.spec.providers, declaredEnvOf(definition, name));
}

/** A run would be refused for each of these, and that may be at night. */
async function missingProgramWarnings(
  definition: Definition,
  name: string,
  where: string,
  fixFor: (program: NeededProgram) => string | undefined,
): Promise<string[]> {
  const providers = definition.spec.executor ? [] : await providersInWorkflows(definition, name);
  return programsFor(definition, name, providers).flatMap((program) => {
    const fix = fixFor(program);
    return fix
      ? `${name}: a workflow uses ${program.provider}, but ${where} has no "${program.command}", so only --mock will work. To mend that: ${fix}`
      : [];
  });
}

export function localProgramWarnings(definition: Definition, name: string): Promise<string[]> {
  const { PATH = process.env.PATH } = declaredEnvOf(definition, name);
  return missingProgramWarnings(definition, name, "this machine", ({ command, install }) =>
    canRun(command, PATH) ? undefined : install,
  );
}

/** Resolves to what the agent's sandboxes take from the guest image. It refuses an image that cannot work. */
export async function checkImage(
  sources: Sources,
  definition: Definition,
  name: string,
): Promise<{ need?: GuestNeed; warnings: string[] }> {
  const [agent, { PATH }] = [agentOf(definition, name), declaredEnvOf(definition, name)];
  const image = imageOf(agent, definition.settings);
  // What a volume brings is not in the image.
  const mounted = mountsOf(definition, agent).map(({ target }) => target);
  const isMounted = (command: string): boolean =>
    (posix.isAbsolute(command) ? [command] : (PATH?.split(":") ?? [])).some((path) =>
      mounted.some((target) => isInside(target, path)),
    );
  const programs = programsFor(definition, name, await providersOf(definition, name));
  const sought = programs.map(({ command }) => command).filter((command) => !isMounted(command));
  const refusal = (why: string): UserError =>
    new UserError(`${name}: the image ${image} cannot be used: ${why}`, EXIT.failed);

  const { hasNode, commands } = usable(await sources.images.contentsOf(image, ["git", ...sought], PATH), refusal);
  const lacking = sought.filter((command) => !commands.includes(command));
  const wanted = isGuestImage(image) ? [] : lacking.filter((command) => GUEST_COMMANDS.includes(command));
  const guest = hasNode && wanted.length === 0 ? { commands: [] } : await guestCommands(sources);
  if (!hasNode && guest.failure)
    throw refusal(`it has no Node 20 or newer, and ${GUEST_IMAGE} cannot bring one: ${guest.failure}`);

  const warnings = await missingProgramWarnings(definition, name, `the image ${image}`, (program) => {
    if (!lacking.includes(program.command) || guest.commands.includes(program.command)) return undefined;
    if (!GUEST_COMMANDS.includes(program.command)) return program.install;
    return guest.failure ? program.install : `add ${program.provider} to AGENT_COMPOSE_PROVIDERS, and run up again`;
  });
  if (guest.failure)
    warnings.push(`${name}: ${image} has no ${wanted.join(" or ")}, and ${GUEST_IMAGE} cannot help: ${guest.failure}`);
  if (!commands.includes("git") && agent.workspace)
    warnings.push(`${name}: the image ${image} has no git, so its runs keep no snapshots and can make no worktrees`);
  if (!hasNode) return { need: "node", warnings };
  return { need: wanted.some((command) => guest.commands.includes(command)) ? "providers" : undefined, warnings };
}

function usable(
  contents: ImageContents,
  refusal: (why: string) => UserError,
): Exclude<ImageContents, { whyUnusable: string }> {
  if ("whyUnusable" in contents) throw refusal(contents.whyUnusable);
  // One with Node may be meant for work that needs no repository.
  if (!contents.hasNode && !contents.commands.includes("git")) throw refusal("it has no git");
  return contents;
}

async function guestCommands({ images, guestPrograms }: Sources): Promise<{ commands: string[]; failure?: string }> {
  try {
    await images.ensure(GUEST_IMAGE);
    return await guestPrograms.ensure();
  } catch (error) {
    if (error instanceof DriverUnavailable) throw error;
    return { commands: [], failure: messageOf(error) };
  }
}
