// A job for a subject or an event's `checkout` works from words or code that anybody may have written. Unless its agent
// sets `network`, it reaches only the model and the package registries that the agent's image is set up for.

import { driverOf } from "../compose/agent-image.js";
import { agentOf, type Deployment, withAgent } from "../compose/deployment.js";

export function isConfinable(deployment: Deployment, name: string): boolean {
  const agent = agentOf(deployment, name);
  return agent.network === undefined && driverOf(agent, deployment.settings) === "docker";
}

/** The list is empty, since the gateway adds the registries once the image has been asked for them. */
export function confined(deployment: Deployment, name: string): Deployment {
  if (!isConfinable(deployment, name)) return deployment;
  return withAgent(deployment, name, { ...agentOf(deployment, name), network: { allow: [] } });
}
