import { canonicalJson, sha256 } from "../../../guest/support/index.js";
import type { SetUpImages, SetUpName } from "../driver.js";
import type { DockerEngine } from "./engine.js";
import { LABEL } from "./labels.js";

/** Each set-up's container becomes an image, from which the sandboxes with that set-up start. */
export class DockerSetUpImages implements SetUpImages {
  constructor(
    private readonly engine: DockerEngine,
    private readonly homeId: string,
    private readonly containerOf: (sandboxId: string) => string,
  ) {}

  nameOf({ project, agent, setUp }: SetUpName): string {
    return `agent-compose-set-up:${this.homeId}-${sha256(canonicalJson([project, agent, setUp])).slice(0, 24)}`;
  }

  async has(name: SetUpName): Promise<boolean> {
    return (await this.engine.image(this.nameOf(name))) !== undefined;
  }

  /** An agent's variables go with each command, so the container's settings, which the image keeps, have none of them. */
  async make(name: SetUpName, sandboxId: string): Promise<void> {
    const [repo, tag] = this.nameOf(name).split(":");
    await this.engine.ask(async (docker) => {
      const container = docker.getContainer(this.containerOf(sandboxId));
      const { Config, Image } = await container.inspect();
      const inherited = (await docker.getImage(Image).inspect()).Config.Env ?? [];
      // A commit can blank the container's variables and labels, but not remove them. They say which sandbox it was,
      // and what it could reach.
      const changes = [
        ...Config.Env.filter((entry) => !inherited.includes(entry)).map((entry) => `ENV ${entry.split("=")[0]}=""`),
        `LABEL ${LABEL.sandbox}="" ${LABEL.fingerprint}="" ${LABEL.setUp}=${name.setUp}`,
      ];
      await container.commit({ repo, tag, changes: changes.join("\n") });
    });
  }

  async removeUnneeded(labels: string[], isNeeded: (name: SetUpName) => boolean): Promise<void> {
    const images = await this.engine.ask((docker) =>
      docker.listImages({ filters: { label: [...labels, LABEL.setUp] } }),
    );
    for (const { Id, Labels } of images) {
      const [project = "", agent = "", setUp = ""] = [LABEL.project, LABEL.agent, LABEL.setUp].map(
        (key) => Labels[key],
      );
      if (!isNeeded({ project, agent, setUp }))
        await this.engine.removeUnused((docker) => docker.getImage(Id).remove());
    }
  }
}
