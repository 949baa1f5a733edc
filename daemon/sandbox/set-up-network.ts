// A set-up on code that an agent or a stranger has changed can run anything. So it does not get `setup_network`, but the
// agent's own network, and those package registries that the project's own set-up can reach.

import { isListed, parseTarget, type Target } from "../compose/allow-list.js";
import type { AgentSpec } from "../compose/schema.js";

export type Network = NonNullable<AgentSpec["network"]>;

/** Each line has one package manager say where it would fetch from, as the image and the agent's variables have set it up. */
export const ASK_FOR_REGISTRIES = `
npm config get registry
yarn config get registry
python3 -m pip config get global.index-url
python3 -c 'from pip._internal.models.index import PyPI as i; print(i.url, "https://" + i.file_storage_domain)'
echo "$PIP_INDEX_URL $UV_DEFAULT_INDEX"
go env GOPROXY; go env GOSUMDB | sed 's|^|https://|'
gem sources
grep -rhE '^(deb |URIs:)' /etc/apt/sources.list /etc/apt/sources.list.d
true`;

/** Says whether such a set-up can be given more than the agent has. */
export const mayReachRegistries = ({ network = "open", workspace }: AgentSpec): boolean =>
  network !== "open" && (workspace?.setup_network ?? "none") !== "none";

const hostsOf = (network: Network | undefined): string[] => (typeof network === "object" ? network.allow : []);

/** Returns the network of a sandbox in which such a set-up is going to run. A list, even an empty one, gives it a proxy. */
export const networkForChangedCode = (agent: AgentSpec): Network | undefined =>
  mayReachRegistries(agent) ? { allow: hostsOf(agent.network) } : agent.network;

/** Returns the hosts of the web addresses in a text. */
export const targetsIn = (text: string): Required<Target>[] =>
  [...text.matchAll(/\b(https?):\/\/(?:[^\s/@]*@)?([^\s/,|]+)/g)].flatMap(([, scheme, name]) => {
    const target = parseTarget(String(name));
    return target ? { ...target, port: target.port ?? (scheme === "http" ? 80 : 443) } : [];
  });

/** Returns the hosts that it may reach. `printed` is what `ASK_FOR_REGISTRIES` gave. */
export function hostsForChangedCode({ network, workspace }: AgentSpec, printed: string): string[] {
  const allowed = targetsIn(printed).filter(
    (target) => workspace?.setup_network === "open" || isListed(hostsOf(workspace?.setup_network), target),
  );
  return [...hostsOf(network), ...allowed.map(({ host, port }) => `${host}:${port}`)];
}
