import { EXIT, UserError } from "../../../guest/support/index.js";
import { DriverUnavailable } from "../driver.js";
import { type DockerEngine, dockerMessage } from "./engine.js";

/** An engine can have only one network for a range, so all homes share it. */
const NETWORK = "agent-compose-link-local";

/**
 * Sends a stopped container's link-local addresses, where clouds serve the machine's credentials, to a bridge that leads
 * nowhere. The bridge has no address, so the host's own routes stay as they are.
 */
export async function cutOffLinkLocal(engine: DockerEngine, container: string): Promise<void> {
  const isThere = (): Promise<unknown> => engine.tolerant((docker) => docker.getNetwork(NETWORK).inspect());
  try {
    // Another sandbox may be making it at this moment.
    if (!(await isThere()))
      await makeNetwork(engine).catch(async (error) => (await isThere()) || Promise.reject(error));
    await engine.ask(async (docker) => {
      const network = docker.getNetwork(NETWORK);
      // A stopped container does not keep its network from being pruned, and would then not start.
      if ((await docker.getContainer(container).inspect()).NetworkSettings.Networks[NETWORK])
        await network.disconnect({ Container: container, Force: true });
      await network.connect({ Container: container });
    });
  } catch (error) {
    if (error instanceof DriverUnavailable) throw error;
    const fix =
      "give the agent network: none or an allow list, or link_local: true if this machine has nothing to hide there";
    throw new UserError(`cannot keep it from link-local addresses (${dockerMessage(error)}): ${fix}`, EXIT.failed);
  }
}

function makeNetwork(engine: DockerEngine): Promise<unknown> {
  return engine.ask(async (docker) => {
    // It would give the bridge an address, and so take those addresses from the host too.
    if ((await docker.version()).Components?.some(({ Name }) => Name.startsWith("Podman")))
      throw new Error("Podman has no bridge without an address");
    return docker.createNetwork({
      Name: NETWORK,
      CheckDuplicate: true,
      Internal: true,
      IPAM: { Driver: "default", Config: [{ Subnet: "169.254.0.0/16" }] },
      Options: { "com.docker.network.bridge.inhibit_ipv4": "true", "com.docker.network.bridge.enable_icc": "false" },
    });
  });
}
