import type { Command } from "commander";
import type { BuildOptions, ImageOptions } from "../actions/images.js";
import { onRun, repeated } from "../command.js";

const actions = (): Promise<typeof import("../actions/images.js")> => import("../actions/images.js");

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
      async (options: BuildOptions, agents: string[]) => (await actions()).build(agents, options),
    );
    onRun(
      parent
        .command("pull [image]")
        .description("pull an image, or those of all agents that have no build")
        .option("--platform <platform>", "such as linux/arm64"),
      "pull node:20",
      async (options: ImageOptions, name?: string) => (await actions()).pull(name, options),
    );
    onRun(
      parent
        .command(parent === image ? "ls" : "images")
        .description("list the images in Docker's store")
        .option("-a, --all", "also intermediate ones")
        .option("--query <text>", "only those with this in their name or id"),
      "images --query agent-compose",
      async (options: ImageOptions) => (await actions()).list(options),
    );
    onRun(
      parent
        .command(parent === image ? "rm <image>" : "rmi <image>")
        .description("remove an image from Docker's store")
        .option("--force", "although it has several names, or a stopped container")
        .option("--prune-children", "also the unnamed images that it was built on"),
      "rmi my-guest:old",
      async (options: ImageOptions, name: string) => (await actions()).remove(name, options),
    );
  }
  onRun(
    image.command("inspect <image>").description("print what Docker knows of an image"),
    "image inspect agent-compose-guest:latest",
    async (_options: ImageOptions, name: string) => (await actions()).inspect(name),
  );
}
