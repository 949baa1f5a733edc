import { inject, test } from "vitest";
import { CODEX_IMAGE, dockerAt } from "./docker-engine.mjs";
import { world } from "./world.js";

export { BASE_IMAGE, CODEX_IMAGE } from "./docker-engine.mjs";

const host = inject("dockerHost");
export const dockerTest = test.skipIf(!host);

/** A world on the private engine. Its default guest image is built from one that has codex already. */
export function dockerWorld(files = {}, env = {}) {
  const guest = { AGENT_COMPOSE_BASE_IMAGE: CODEX_IMAGE, AGENT_COMPOSE_PROVIDERS: "none" };
  const made = world(files, { DOCKER_HOST: host, ...guest, ...env });
  const docker = dockerAt(made.env.DOCKER_HOST);
  const containers = () =>
    docker.listContainers({ all: true, filters: { label: [`agent-compose.home=${made.home}`] } });
  return { ...made, docker, containers };
}

/** Where the host sees all that a world's one container holds. Searching inside it for a key would put the key there. */
export async function placesOf({ docker, containers }) {
  const [{ Id }] = await containers();
  const info = await docker.getContainer(Id).inspect();
  const { Processes } = await docker.getContainer(Id).top();
  const places = [
    info.GraphDriver.Data.UpperDir,
    ...info.Mounts.map(({ Source }) => Source),
    ...Processes.flatMap(([, pid]) => [`/proc/${pid}/environ`, `/proc/${pid}/cmdline`]),
  ];
  return { info, places };
}
