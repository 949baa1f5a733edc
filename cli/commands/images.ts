import type { Command } from "commander";
import { driverOf, imageOf, serviceImagesOf, tagsOf } from "../../daemon/compose/agent-image.js";
import { agentOf } from "../../daemon/compose/deployment.js";
import { UserError } from "../../guest/support/index.js";
import { api } from "../link/client.js";
import { daemon } from "../link/connection.js";
import { dockerOfUser } from "../link/docker.js";
import type { GlobalOptions } from "../support/command.js";
import { onRun, repeated } from "../support/command.js";
import { formatSize, print, printJson, table } from "../support/print.js";
import { upRequestOf, withBuildOutput } from "./project/up.js";

export function addImageCommands(program: Command): void {
  const image = program.command("image").description("build, pull, list and remove images");
  for (const parent of [program, image]) {
    onRun(
      parent
        .command("build [agent...]")
        .description("build the agents' images; the project need not be up")
        .option("-t, --tag <name>", "one more name for the image", repeated)
        .option("--dockerfile <path>", "from the build context")
        .option("--target <stage>", "the stage to build")
        .option("--build-arg <name=value>", "a build argument; with no value, this shell's", repeated)
        .option("--platform <platform>", "such as linux/arm64")
        .option("--no-cache", "run every step again")
        .option("--pull", "pull the base images again"),
      "build reviewer --no-cache",
      (options: BuildOptions, agents: string[]) => build(agents, options),
    );
    onRun(
      parent
        .command("pull [image]")
        .description("pull an image, or those of all agents that have no build")
        .option("--platform <platform>", "such as linux/arm64"),
      "pull node:20",
      (options: ImageOptions, name?: string) => pull(name, options),
    );
    onRun(
      parent
        .command(parent === image ? "ls" : "images")
        .description("list the images in Docker's store")
        .option("-a, --all", "also intermediate ones")
        .option("--query <text>", "only those with this in their name or id"),
      "images --query agent-compose",
      (options: ImageOptions) => list(options),
    );
    onRun(
      parent
        .command(parent === image ? "rm <image>" : "rmi <image>")
        .description("remove an image from Docker's store")
        .option("--force", "although it has several names, or a stopped container")
        .option("--prune-children", "also the unnamed images that it was built on"),
      "rmi my-guest:old",
      (options: ImageOptions, name: string) => remove(name, options),
    );
  }
  onRun(
    image.command("inspect <image>").description("print what Docker knows of an image"),
    "image inspect agent-compose-guest:latest",
    (_options: ImageOptions, name: string) => inspect(name),
  );
}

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
  const { project, settings, guestArgs, userEnv } = await upRequestOf(options);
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
    daemon().follow(api.images.build.$post, { json: { project, settings, guestArgs, userEnv, agents } }, onLine),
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
    daemon().follow(
      api.images.pull.$post,
      { json: { ...dockerOfUser(), names, guestArgs, platform: options.platform } },
      onLine,
    ),
  );
  if (options.json) printJson({ images: names });
  else print(names.map((one) => `${one} is up to date`).join("\n") || "No agent has an image to pull.");
}

async function imagesToPull(options: GlobalOptions): Promise<{ names: string[]; guestArgs: Record<string, string> }> {
  const { project, settings, guestArgs } = await upRequestOf(options);
  const agents = Object.values(project.spec.agents).filter((agent) => driverOf(agent, settings) === "docker");
  const built = agents.flatMap((agent) => (agent.build ? tagsOf(agent) : []));
  const names = new Set(agents.flatMap((agent) => [imageOf(agent, settings), ...serviceImagesOf(agent)]));
  return { names: [...names].filter((name) => !built.includes(name)), guestArgs };
}

export async function list({ all, query = "", json }: ImageOptions): Promise<void> {
  const matches = ({ id, tags }: { id: string; tags: string[] }): boolean =>
    [id, ...tags].some((text) => text.includes(query));
  const images = (await daemon().ask(api.images.list.$post, { json: { ...dockerOfUser(), all } })).images.filter(
    matches,
  );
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
  const reply = await daemon().ask(api.images.remove.$post, {
    json: { ...dockerOfUser(), names: [name], force, pruneChildren },
  });
  if (json) printJson(reply);
  else print(`removed image ${name}`);
}

export async function inspect(name: string): Promise<void> {
  printJson(await daemon().ask(api.images.inspect.$post, { json: { ...dockerOfUser(), names: [name] } }));
}
