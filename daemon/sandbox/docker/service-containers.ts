// A service is a container in its sandbox's network namespace. So it is on `localhost` under every `network`, reaches
// no more than the sandbox does, and shares no port with another sandbox's services.

import type Docker from "dockerode";
import { EXIT, UserError } from "../../../guest/support/index.js";
import type { ServiceSpec } from "../../compose/services.js";
import { type DockerEngine, dockerMessage } from "./engine.js";
import { logOf, READABLE_LOG } from "./helper-container.js";
import { LABEL } from "./labels.js";
import { healthPlanOf, whyUnhealthy } from "./service-health.js";

const SHOWN_LINES = 50;
const SHOWN_LENGTH = 4000;

/** This is the sandbox that services stand beside. */
export interface ServiceOwner {
  container: string;
  labels: Record<string, string>;
  /** Its services are held to these too. */
  limits: Docker.HostConfig;
}

const nameOf = (container: string, service: string): string => `${container}-${service}`;

export class ServiceContainers {
  constructor(private readonly engine: DockerEngine) {}

  /** Resolves when all are healthy. After a failure, the caller removes them. */
  async start(owner: ServiceOwner, services: Record<string, ServiceSpec>, signal?: AbortSignal): Promise<void> {
    const failed = new AbortController();
    const abort = (): void => failed.abort(signal?.reason);
    signal?.throwIfAborted();
    signal?.addEventListener("abort", abort);
    // All are awaited, so that none is still being made when they are removed.
    await Promise.all(
      Object.entries(services).map(([name, service]) =>
        this.startOne(owner, name, service, failed.signal).catch((error) => failed.abort(error)),
      ),
    );
    signal?.removeEventListener("abort", abort);
    failed.signal.throwIfAborted();
  }

  /** One that started before its sandbox last did is in a network that no longer exists. */
  async areRunning(container: string, names: string[]): Promise<boolean> {
    const [sandbox, ...services] = await Promise.all(
      [container, ...names.map((name) => nameOf(container, name))].map(async (name) => {
        const info = await this.engine.tolerant((docker) => docker.getContainer(name).inspect());
        return info?.State.Running ? Date.parse(info.State.StartedAt) : Number.NaN;
      }),
    );
    return services.every((startedAt) => startedAt >= Number(sandbox));
  }

  async removeOf(container: string): Promise<void> {
    await this.remove(await this.list([`${LABEL.serviceOf}=${container}`]));
  }

  /** Removes those with these labels whose sandbox is not running. */
  async removeStrays(labels: string[]): Promise<void> {
    const all = await this.list(labels);
    const running = new Set(all.flatMap(({ State, Names }) => (State === "running" ? Names : [])));
    await this.remove(
      all.filter(({ Labels }) => Labels[LABEL.serviceOf] && !running.has(`/${Labels[LABEL.serviceOf]}`)),
    );
  }

  private list(label: string[]): Promise<Docker.ContainerInfo[]> {
    return this.engine.ask((docker) => docker.listContainers({ all: true, filters: { label } }));
  }

  /** Their data is not kept, so they need no time to stop. */
  private async remove(containers: Docker.ContainerInfo[]): Promise<void> {
    await Promise.all(
      containers.map(({ Id }) =>
        this.engine.removeUnused((docker) => docker.getContainer(Id).remove({ force: true, v: true })),
      ),
    );
  }

  private async startOne(
    { container: sandbox, labels, limits }: ServiceOwner,
    name: string,
    { image, environment = {}, command, healthcheck, tmpfs = [] }: ServiceSpec,
    signal: AbortSignal,
  ): Promise<void> {
    const service = nameOf(sandbox, name);
    const plan = healthPlanOf(healthcheck, (await this.engine.deployedImage(image)).Config);
    const container = await this.engine.ask((docker) =>
      docker.createContainer({
        name: service,
        Image: image,
        Cmd: command,
        Env: Object.entries(environment).map(([variable, value]) => `${variable}=${value}`),
        Labels: { ...labels, [LABEL.serviceOf]: sandbox },
        Healthcheck: { Test: ["NONE"] },
        HostConfig: {
          ...limits,
          NetworkMode: `container:${sandbox}`,
          LogConfig: READABLE_LOG,
          Tmpfs: Object.fromEntries(tmpfs.map((entry) => [entry.split(":")[0], entry.split(":").slice(1).join(":")])),
        },
      }),
    );
    await this.engine.ask(() =>
      container.start().catch((error) => {
        if (!error.statusCode) throw error;
        throw new UserError(`the service ${name} did not start: ${dockerMessage(error)}`, EXIT.failed);
      }),
    );
    const why = await whyUnhealthy(this.engine, { service, sandbox }, plan, signal);
    if (!why) return;
    const log = (await logOf(this.engine, service, SHOWN_LINES)).slice(-SHOWN_LENGTH).trim();
    throw new UserError(
      `the service ${name} ${why}\n${log ? `Its log ends:\n${log}` : "Its log is empty."}`,
      EXIT.failed,
    );
  }
}
