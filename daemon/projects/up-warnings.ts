import { existsSync, readFileSync } from "node:fs";
import { adapterOf } from "../../guest/providers/index.js";
import { canonicalJson, isInside, plural } from "../../guest/support/index.js";
import { driverOf } from "../compose/agent-image.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf, isArmed } from "../compose/deployment.js";
import { passedThrough } from "../compose/exposure.js";
import { isForgeTrigger } from "../compose/forge-triggers.js";
import type { AgentSpec } from "../compose/schema.js";
import { channelId, channelName } from "../notify/deliver.js";
import { mountsOf } from "../sandbox/volumes.js";
import { hasUnit } from "../support/service-unit.js";
import { workspaceSource } from "../workspaces/folder-source.js";
import { committedKeyFile } from "../workspaces/key-files.js";
import type { Services } from "./services.js";

/** What would keep a project from doing, month after month, what its file says. */
export function operationWarnings(
  { home, store, listening }: Services,
  after: Deployment,
  before: Deployment | undefined,
): string[] {
  const warnings: string[] = [];
  const hasTriggers = Object.entries(after.triggers).some(([agent, all]) => all.length > 0 && isArmed(after, agent));
  if (hasTriggers && !hasUnit(home))
    warnings.push(
      'after a reboot no trigger fires until a command starts the daemon: "agent-compose daemon install" mends that',
    );
  if (Object.keys(after.spec.webhooks ?? {}).length > 0 && !listening)
    warnings.push(
      `no webhook can arrive: put HTTP_LISTEN=127.0.0.1:7410 in ${home.settings}, then run "agent-compose daemon restart"`,
    );

  if (after.spec.public_url && !listening)
    warnings.push(
      `messages get no link until the daemon listens: put HTTP_LISTEN=127.0.0.1:7410 in ${home.settings}, then run "agent-compose daemon restart"`,
    );
  for (const { channel, count, error } of store.outbox.backlog(after.name)) {
    const stuck = error && after.spec.notify?.find((one) => channelId(one) === channel);
    if (stuck) warnings.push(`${plural(count, "message")} could not be sent to ${channelName(stuck)} so far: ${error}`);
  }
  const isCutOff = (agent: AgentSpec): boolean =>
    driverOf(agent, after.settings) === "docker" && (agent.network ?? "open") === "open" && !agent.link_local;
  if (Object.values(after.spec.agents).some(isCutOff) && hasOnlyLinkLocalDns())
    warnings.push(
      'this machine\'s DNS server has a link-local address, which sandboxes do not reach: if names do not resolve there, give Docker another with "dns" in its daemon.json',
    );
  warnings.push(...Object.keys(after.spec.agents).flatMap((name) => strangerWarnings(after, name)));
  const sticky = store.sandboxes.of(after.name).filter(({ policy }) => policy === "sticky");
  for (const [name, agent] of Object.entries(after.spec.agents)) {
    const [was, is] = [before?.spec.agents[name], agent].map((one) => canonicalJson(one?.workspace ?? null));
    const follows =
      agent.workspace &&
      agent.workspace.refresh !== "never" &&
      agent.workspace.target === before?.spec.agents[name]?.workspace?.target;
    if (was !== is && !follows && sticky.some((row) => row.agent === name))
      warnings.push(
        `${name}'s sticky sandboxes keep the workspace that they have: "agent-compose rm" lets one start afresh`,
      );
    for (const { type, source } of mountsOf(after, agent)) {
      const exposed = type === "bind" && after.envFiles.find((file) => isInside(source, file));
      if (exposed) warnings.push(`${name} mounts ${source}, so its sandbox can read the keys in ${exposed}`);
    }
  }
  return warnings;
}

export async function historyWarnings(deployment: Deployment): Promise<string[]> {
  const warnings: string[] = [];
  for (const [name, { enabled, workspace }] of Object.entries(deployment.spec.agents)) {
    const isCopy = enabled && workspace?.provider === "file" && workspace.mode !== "mount";
    const file = isCopy && (await committedKeyFile(deployment, workspaceSource(deployment, workspace)));
    if (file)
      warnings.push(
        `${name}'s workspace gets no history, since a key in ${file} has been committed: replace the key, and have git ignore that file`,
      );
  }
  return warnings;
}

/** Says what keeps an agent's jobs for subjects or for events' commits from being confined. */
function strangerWarnings(deployment: Deployment, name: string): string[] {
  const { spec, settings } = deployment;
  const agent = agentOf(deployment, name);
  if (!agent.enabled || !agent.scheduler?.triggers?.some((one) => one.checkout || isForgeTrigger(one))) return [];
  const subject = `${name} works on words or code that anybody may have written`;
  if (driverOf(agent, settings) === "local")
    return [
      `${subject}, and the local driver can neither limit its network nor keep its jobs apart. A stranger's code gets no set-up and only read-only agents: use Docker`,
    ];
  if (agent.network) return [];
  return passedThrough(spec, agent)
    .filter((provider) => !adapterOf(provider).login?.hosts)
    .map((provider) => `${subject}, so ${provider}'s own login cannot reach its service: list that in network.allow`);
}

/** Docker looks behind systemd's stub, as this does. */
function hasOnlyLinkLocalDns(): boolean {
  const file = ["/run/systemd/resolve/resolv.conf", "/etc/resolv.conf"].find(existsSync);
  const servers = file ? readFileSync(file, "utf8").match(/^nameserver\s+\S+/gm) : null;
  return servers?.every((line) => /\s169\.254\./.test(line)) ?? false;
}
