import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { GUEST_REPOSITORY, providersArgument } from "../../daemon/compose/agent-image.js";
import { DockerEngine, dockerMessage } from "../../daemon/sandbox/docker/engine.js";
import { dockerHostIn } from "../../daemon/support/docker-config.js";
import { homePath, MB, messageOf, shellQuote } from "../../guest/support/index.js";
import { type Finding, lacking } from "./finding.js";

const LEAST_FREE_BYTES = 500 * MB;
const ENGINE_WAIT_MS = 10_000;

export function checkNode(): Finding {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  const found = { check: "node", detail: process.versions.node };
  if (major > 20 || (major === 20 && minor >= 6)) return { ...found, status: "ok" };
  return { ...found, status: "problem", fix: "install Node 20.6 or newer" };
}

/** It is compiled for one version of Node, and only the daemon would otherwise find out. */
export async function checkSqlite(): Promise<Finding> {
  try {
    const { default: Database } = await import("better-sqlite3");
    new Database(":memory:").close();
    return { check: "sqlite", status: "ok", detail: "loads" };
  } catch (error) {
    return { check: "sqlite", status: "problem", detail: messageOf(error), fix: "npm rebuild better-sqlite3" };
  }
}

export function checkHome(): Finding {
  const [check, path] = ["home", homePath()];
  let nearest = path;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a folder`);
    accessSync(nearest, constants.W_OK | constants.X_OK);
  } catch (error) {
    const fix = "set AGENT_COMPOSE_HOME to a folder of your own";
    return { check, status: "problem", detail: `${path} cannot be used: ${messageOf(error)}`, fix };
  }
  const { bavail, bsize } = statfsSync(nearest);
  if (bavail * bsize < LEAST_FREE_BYTES) {
    const detail = `${path} has only ${Math.floor((bavail * bsize) / MB)} MB free`;
    return { check, status: "warning", detail, fix: "free some space, as with: agent-compose workflow prune" };
  }
  if (nearest === path && statSync(path).mode & 0o077) {
    return { check, status: "warning", detail: `other users can enter ${path}`, fix: `chmod 700 ${shellQuote(path)}` };
  }
  return { check, status: "ok", detail: nearest === path ? path : `${path} (made when it is first needed)` };
}

/** `images` has, for each, the providers that agents run in it, and whether the project builds it. */
export async function checkDocker(
  images: Map<string, { providers: string[]; built: boolean }>,
  needed: boolean,
): Promise<Finding[]> {
  let engine: DockerEngine;
  let version: string;
  try {
    // dockerode takes a signal here, though its types do not say so.
    engine = new DockerEngine(dockerHostIn());
    version = (
      await engine.ask((docker) =>
        docker.version(...([{ abortSignal: AbortSignal.timeout(ENGINE_WAIT_MS) }] as unknown as [])),
      )
    ).Version;
  } catch (error) {
    const [detail = "", fix = "start Docker, or set DOCKER_HOST"] = dockerMessage(error).split(/(?<=\))\. /);
    return [{ check: "docker", status: lacking(needed), detail, fix }];
  }
  const found = [...images].map(([name, use]) => checkImage(engine, name, use));
  return [{ check: "docker", status: "ok", detail: `engine ${version}` }, ...(await Promise.all(found))];
}

async function checkImage(
  engine: DockerEngine,
  name: string,
  use: { providers: string[]; built: boolean },
): Promise<Finding> {
  const check = `image ${name}`;
  const image = await engine.image(name);
  if (!image) {
    const how = use.built || name.startsWith(`${GUEST_REPOSITORY}:`) ? "builds" : "pulls";
    return { check, status: "warning", detail: "is not in Docker's store", fix: `agent-compose up ${how} it` };
  }
  const listed = image.Config.Labels?.["agent-compose.guest.PROVIDERS"];
  if (listed === undefined) return { check, status: "ok", detail: "is there" };
  const detail = `was built with the providers: ${listed}`;
  const { PROVIDERS } = providersArgument(listed, use.providers);
  if (!PROVIDERS) return { check, status: "ok", detail };
  return { check, status: "warning", detail, fix: `AGENT_COMPOSE_PROVIDERS=${PROVIDERS} agent-compose up` };
}
