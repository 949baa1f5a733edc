import { noProxyFor } from "../../guest/supervisor/index.js";
import { driverOf } from "../compose/agent-image.js";
import { agentOf, type Definition } from "../compose/deployment.js";
import type { ServiceSpec } from "../compose/services.js";

/** Only a container with an open network could reach Docker's proxies. */
export function proxyEnvOf(definition: Definition, name: string): Record<string, string> {
  const { network = "open", ...agent } = agentOf(definition, name);
  return (network === "open" && driverOf(agent, definition.settings) === "docker" && definition.settings.proxies) || {};
}

/** Returns an agent's services, with the proxies under their own variables. */
export function servicesOf(definition: Definition, name: string): Record<string, ServiceSpec> {
  const { services = {} } = agentOf(definition, name);
  const proxies = proxyEnvOf(definition, name);
  const direct = noProxyFor(proxies, Object.keys(services));
  return Object.fromEntries(
    Object.entries(services).map(([key, one]) => [
      key,
      { ...one, environment: { ...proxies, ...direct, ...one.environment } },
    ]),
  );
}

/** A proxy's address may hold a login, which has to stay out of logs. */
export function proxyPasswordsIn(proxies: Record<string, string>): string[] {
  return [
    ...new Set(Object.values(proxies).flatMap((address) => /^(?:\w+:\/\/)?[^:/]*:(.+)@/.exec(address)?.[1] ?? [])),
  ];
}
