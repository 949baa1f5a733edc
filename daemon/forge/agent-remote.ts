import { dirname, resolve } from "node:path";
import { UserError } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import { addressOf, credential, type RemoteSource } from "../workspaces/fetch-source.js";
import type { ForgeChoice } from "./forges.js";

/** The repository that an agent publishes to and watches. `url` has no login in it. */
export interface AgentRemote extends ForgeChoice {
  remote: RemoteSource;
  token: string;
}

/** `origin` is the remote of a workspace that is a folder. */
export function remoteOf({ spec, file }: Deployment, agent: string, origin?: string): AgentRemote {
  const { publish, workspace } = spec.agents[agent] ?? {};
  const url = publish?.url ?? workspace?.url ?? origin;
  if (!url) throw new UserError(`${agent} has no repository to publish to: give it a git workspace, or publish.url`);
  // The workspace's login is for the workspace's server.
  const login =
    publish?.token || publish?.url
      ? { token: publish.token }
      : { token: workspace?.token, username: workspace?.username, password: workspace?.password };
  const remote = { ...login, url: url.includes(":") ? url : resolve(dirname(file), url) };
  const inUrl = URL.canParse(url) ? decodeURIComponent(new URL(url).password) : "";
  const token = (credential(remote.token) ?? credential(remote.password) ?? inUrl).trim();
  return {
    ...{ remote, token, url: addressOf(remote.url, "/"), forge: publish?.forge, api: publish?.api },
    tokenFor(_forge, host) {
      if (token) return token;
      throw new UserError(
        `${host} needs a token: give ${agent}'s workspace or its publish key one, or set publish.forge: git to only push`,
      );
    },
  };
}
