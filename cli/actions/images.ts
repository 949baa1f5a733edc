import type { ImageView } from "../../daemon/api/replies.js";
import { agentOf } from "../../daemon/deployment.js";
import { driverOf, imageOf, tagsOf } from "../../daemon/sandbox/agent-image.js";
import { UserError } from "../../guest/support/errors.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { formatSize, print, printJson, table } from "../output/print.js";
import { upRequestOf, withBuildOutput } from "./compose.js";

const dockerHost = process.env.DOCKER_HOST || undefined;

export interface BuildOptions extends GlobalOptions {
  tag?: string[];
  dockerfile?: string;
  target?: string;
  buildArg?: string[];
  platform?: string;
  cache: boolean;
  pull?: boolean;
}

export async function build(names: string[], options: BuildOptions): Promise<void> {
  const { project, settings, guestArgs } = await upRequestOf(options);
  const all = Object.entries(project.spec.agents).flatMap(([name, agent]) => (agent.build ? name : []));
  const agents = names.length > 0 ? names : all;
  if (agents.length === 0) throw new UserError(`no agent of ${project.spec.name} has a build`);
  if (options.tag && agents.length > 1) throw new UserError("--tag names one image: say which agent's");
  const images = agents.map((name) => {
    const agent = agentOf(project, name);
    if (!agent.build) throw new UserError(`the agent ${name} has no build`);
    const { tags = [], dockerfile, target, args, platforms, no_cache, pull } = agent.build;
    agent.build = {
      ...agent.build,
      tags: [...tags, ...(options.tag ?? [])],
      dockerfile: options.dockerfile ?? dockerfile,
      target: options.target ?? target,
      args: options.buildArg ? { ...args, ...Object.fromEntries(options.buildArg.map(buildArgOf)) } : args,
      platforms: options.platform ? [options.platform] : platforms,
      no_cache: !options.cache || no_cache,
      pull: options.pull ?? pull,
    };
    return { agent_name: name, tags: tagsOf(agent) };
  });
  const { changed } = await withBuildOutput(options, (onLine) =>
    daemon().fetchImages("build", { project, settings, guestArgs, agents }, onLine),
  );
  if (options.json) printJson({ images, changed });
  else for (const { tags } of images) print(`${tags.join(", ")} is up to date`);
}

function buildArgOf(text: string): [string, string] {
  const [, name = "", value = process.env[name]] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  if (!name || value === undefined)
    throw new UserError(`--build-arg ${text} must be NAME=VALUE, or a variable that is set`);
  return [name, value];
}

export interface ImageOptions extends GlobalOptions {
  platform?: string;
  all?: boolean;
  query?: string;
  force?: boolean;
  pruneChildren?: boolean;
}

export async function pull(name: string | undefined, options: ImageOptions): Promise<void> {
  const { names, guestArgs } = name ? { names: [name], guestArgs: {} } : await imagesToPull(options);
  await withBuildOutput(options, (onLine) =>
    daemon().fetchImages("pull", { dockerHost, names, guestArgs, platform: options.platform }, onLine),
  );
  if (options.json) printJson({ images: names });
  else print(names.map((one) => `${one} is up to date`).join("\n") || "No agent has an image to pull.");
}

async function imagesToPull(options: GlobalOptions): Promise<{ names: string[]; guestArgs: Record<string, string> }> {
  const { project, settings, guestArgs } = await upRequestOf(options);
  const agents = Object.values(project.spec.agents).filter((agent) => driverOf(agent, settings) === "docker");
  const built = agents.flatMap((agent) => (agent.build ? tagsOf(agent) : []));
  const names = new Set(agents.map((agent) => imageOf(agent, settings)));
  return { names: [...names].filter((name) => !built.includes(name)), guestArgs };
}

export async function list({ all, query = "", json }: ImageOptions): Promise<void> {
  const matches = ({ id, tags }: ImageView): boolean => [id, ...tags].some((text) => text.includes(query));
  const images = (await daemon().images({ dockerHost, all })).images.filter(matches);
  if (json) return printJson({ images });
  print(
    table(images, {
      "IMAGE ID": (image) => image.short_id,
      NAMES: (image) => image.tags.join(","),
      SIZE: (image) => formatSize(image.size_bytes),
      CREATED: (image) => image.created_at,
    }),
  );
}

export async function remove(name: string, { force, pruneChildren, json }: ImageOptions): Promise<void> {
  const reply = await daemon().image("remove", { dockerHost, names: [name], force, pruneChildren });
  if (json) printJson(reply);
  else print(`removed image ${name}`);
}

export async function inspect(name: string): Promise<void> {
  printJson(await daemon().image("inspect", { dockerHost, names: [name] }));
}
