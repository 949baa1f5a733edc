import { lstat, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type Docker from "dockerode";
import { EXIT, messageOf, UserError } from "../../../guest/support/index.js";
import { removeFolder } from "../../support/folders.js";
import type { Home } from "../../support/home.js";
import { type DockerEngine, dockerMessage } from "./engine.js";
import { runHelper } from "./helper-container.js";

type HelperContainer = Pick<Docker.ContainerCreateOptions, "Image" | "Labels"> & { Mounts: Docker.MountSettings[] };

/** How the folders that the host shares with containers behave on one engine. */
export class SharedFiles {
  private owner?: Promise<string | null>;
  private security?: string[];

  constructor(
    private readonly engine: DockerEngine,
    private readonly home: Home,
  ) {}

  /** Under remapped users or SELinux, a container could otherwise not write in its own workspace. */
  async hostConfig(): Promise<Docker.HostConfig> {
    this.security ??= ((await this.engine.ask((docker) => docker.info())).SecurityOptions ?? []) as string[];
    const has = (name: string): boolean =>
      this.security?.some((option) => option.split(",").includes(`name=${name}`)) === true;
    return {
      SecurityOpt: ["no-new-privileges", ...(has("selinux") ? ["label=disable"] : [])],
      ...(has("userns") && { UsernsMode: "host" }),
    };
  }

  /** Resolves to `uid:gid`, if what root writes in a container is not the daemon's already. Engines differ, so it is tried. */
  ownerOf(chore: Omit<HelperContainer, "Mounts">): Promise<string | null> {
    this.owner ??= this.probe(chore).catch((error) => {
      this.owner = undefined;
      throw error;
    });
    return this.owner;
  }

  /** Only root can give root's files away, so a throwaway container does it. That works after a crash too. */
  async reclaim(chore: HelperContainer): Promise<void> {
    const owner = await this.ownerOf({ Image: chore.Image, Labels: chore.Labels });
    const Mounts = chore.Mounts.map((mount, index) => ({ ...mount, Target: `/reclaim/${index}` }));
    // Only the files that need it are changed, since a file's change time is how a workspace's unchanged files are known.
    const script = `find /reclaim/* ! -user "\${0%:*}" -exec chown -h "$0" {} + &&
      find /reclaim/* \\( -type f ! -perm -600 -o -type d ! -perm -700 \\) -exec chmod u+rwX {} +`;
    if (owner) await this.run({ ...chore, Mounts }, script, owner);
  }

  private async probe(chore: Omit<HelperContainer, "Mounts">): Promise<string | null> {
    const uid = process.getuid?.() ?? 0;
    if (uid === 0) return null;
    const Source = await mkdtemp(join(this.home.path, "probe-"));
    const unshared = (why: string): UserError =>
      new UserError(
        `Docker cannot use ${this.home.path} (${why}): share that folder with its virtual machine, or move AGENT_COMPOSE_HOME`,
        EXIT.failed,
      );
    try {
      await this.run({ ...chore, Mounts: [{ Type: "bind", Source, Target: "/probe" }] }, ": > /probe/made").catch(
        (error) => {
          throw /mount/i.test(messageOf(error)) ? unshared(dockerMessage(error)) : error;
        },
      );
      const made = await lstat(join(Source, "made")).catch(() =>
        Promise.reject(unshared("a file that a container made there is not here")),
      );
      return made.uid === uid ? null : `${uid}:${process.getgid?.()}`;
    } finally {
      await removeFolder(Source);
    }
  }

  private async run({ Mounts, ...chore }: HelperContainer, ...script: string[]): Promise<void> {
    const HostConfig = { ...(await this.hostConfig()), Mounts };
    await runHelper(this.engine, ["sh", "-c", ...script], { ...chore, HostConfig });
  }
}
