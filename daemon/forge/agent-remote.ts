import { dirname, resolve } from "node:path";
import { UserError } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import type { AppSpec, WorkspaceSpec } from "../compose/equipment.js";
import { addressOf, credential, type RemoteSource } from "../workspaces/fetch-source.js";
import type { ForgeChoice } from "./forges.js";

/** The repository that an agent publishes to and watches. `url` has no login in it. */
export interface AgentRemote extends ForgeChoice {
  remote: RemoteSource;
  token: string;
}

/** Resolves to a source with a token that is good now, where a GitHub App stands in for one. */
async function withAppToken<Source extends RemoteSource & { app?: AppSpec }>(
  source: Source,
  api?: string,
): Promise<Source> {
  if (!source.app) return source;
  const { appTokenFor } = await import("./github-app.js");
  return {
    ...source,
    token: await appTokenFor(addressOf(String(source.url), "/"), api, source.app.id, source.app.private_key),
  };
}

/** Resolves to an agent's workspace with the login that `latest` has for it, since a job may have waited for days. */
export function withPresentLogin(workspace: WorkspaceSpec, latest: Deployment, agent: string): Promise<WorkspaceSpec> {
  const { workspace: now, publish } = latest.spec.agents[agent] ?? {};
  const isSame = now?.url && workspace.url && addressOf(now.url, "/") === addressOf(workspace.url, "/");
  const { url, username, password, token, app } = isSame ? now : workspace;
  return withAppToken({ ...workspace, url, username, password, token, app }, publish?.api);
}

/** `origin` is the remote of a workspace that is a folder. */
export async function remoteOf({ spec, file }: Deployment, agent: string, origin?: string): Promise<AgentRemote> {
  const { publish, workspace } = spec.agents[agent] ?? {};
  const url = publish?.url ?? (workspace?.provider === "git" ? workspace.url : origin);
  if (!url) throw new UserError(`${agent} has no repository to publish to: give it a git workspace, or publish.url`);
  // The workspace's login is for the workspace's server.
  const login =
    publish?.token || publish?.app || publish?.url
      ? { token: publish.token, app: publish.app }
      : { token: workspace?.token, username: workspace?.username, password: workspace?.password, app: workspace?.app };
  const remote = await withAppToken(
    { ...login, url: url.includes(":") ? url : resolve(dirname(file), url) },
    publish?.api,
  );
  const inUrl = URL.canParse(url) ? decodeURIComponent(new URL(url).password) : "";
  const token = (credential(remote.token) ?? credential(remote.password) ?? inUrl).trim();
  return {
    ...{
      remote,
      token,
      url: addressOf(remote.url, "/"),
      forge: publish?.forge ?? (login.app && "github"),
      api: publish?.api,
    },
    tokenFor(_forge, host) {
      if (token) return token;
      throw new UserError(
        `${host} needs a token: give ${agent}'s workspace or its publish key one, or set publish.forge: git to only push`,
      );
    },
  };
}
