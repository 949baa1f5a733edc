// A set-up on code that an agent or a stranger has changed can run anything. So it does not get `setup_network`, but the
// agent's own network, and those package registries that the project's own set-up can reach.

import * as z from "zod";
import { sendUpstream } from "../../guest/meter/index.js";
import { MB, readBody } from "../../guest/support/index.js";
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
probe=$(mktemp -d) && cd "$probe" || exit 0
echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version></project>' > pom.xml
mvn --batch-mode --offline --debug validate | grep -F 'Repositories ('
printf '%s\\n' '[package]' 'name = "a"' 'version = "1.0.0"' '[lib]' 'path = "a.rs"' '[dependencies]' 'b = "1"' > Cargo.toml
# Cargo names its index only in the log of a request, which a dead proxy keeps from leaving.
CARGO_LOG=network=debug CARGO_HTTP_PROXY=127.0.0.1:0 CARGO_NET_RETRY=0 cargo fetch 2>&1 | grep -oE 'https?://[^ ]*/config.json'
rm -r "$probe"`;

const INDEX_WAIT_MS = 5000;

/** Adds the address of Cargo's files, which only its index knows. An index that cannot be read adds none, and Cargo could not use it either. */
export async function withCargoFiles(printed: string): Promise<string> {
  const index = /^https?:\S+\/config\.json$/m.exec(printed)?.[0];
  if (!index) return printed;
  try {
    const signal = AbortSignal.timeout(INDEX_WAIT_MS);
    const reply = await sendUpstream(new URL(index), { method: "GET", headers: {}, body: "", signal });
    return `${printed}\n${z.object({ dl: z.string() }).parse(JSON.parse(String(await readBody(reply, MB)))).dl}`;
  } catch {
    return printed;
  }
}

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
