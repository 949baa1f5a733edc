import { PROTOCOLS } from "../../guest/meter/index.js";
import { adapterOf } from "../../guest/providers/index.js";
import { UserError } from "../../guest/support/index.js";
import { driverOf } from "../compose/agent-image.js";
import type { Definition, Deployment } from "../compose/deployment.js";
import { exposureWarnings, passedThrough, providerOf } from "../compose/exposure.js";
import type { Store } from "../store/store.js";
import { modelSettingOf } from "./models.js";

/** A limit on the network that cannot be kept is refused rather than ignored. */
export function checkNetworks({ spec, settings }: Definition): void {
  for (const [name, agent] of Object.entries(spec.agents)) {
    if (
      agent.enabled &&
      [agent.network, agent.workspace?.setup_network].some((one = "open") => one !== "open") &&
      driverOf(agent, settings) === "local"
    ) {
      throw new UserError(`${name} limits its network, which the local driver cannot do: use Docker, or network: open`);
    }
  }
}

/** What `up` has to say of a project's keys. */
export function credentialWarnings(store: Store, { name: project, spec }: Deployment): string[] {
  const missing = Object.entries(spec.agents).flatMap(([name, agent]) => {
    const provider = providerOf(spec, agent);
    const { protocols, login } = adapterOf(provider);
    if (!agent.enabled || passedThrough(spec, agent).includes(provider)) return [];
    if (protocols.length === 0)
      return login ? [`${name}: ${provider} cannot use the gateway: set credentials: passthrough`] : [];
    const { upstreamOf } = modelSettingOf(store, project, name);
    if (protocols.some(upstreamOf)) return [];
    const keys = protocols.map((protocol) => PROTOCOLS[protocol].usualKey).join(" or ");
    return [`${name}: no ${keys} is in the environment or .env, so only --mock will work`];
  });
  return [...missing, ...exposureWarnings(spec, (name) => modelSettingOf(store, project, name).env)];
}
