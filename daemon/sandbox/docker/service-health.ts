// Docker would first run a health check after a whole interval, which is 30 seconds by default. So the daemon runs
// the check itself, often, and gives up when Docker would have called the service unhealthy.

import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import { clip, oneLine, parseDuration } from "../../../guest/support/index.js";
import type { ServiceSpec } from "../../compose/services.js";
import { type DockerEngine, dockerMessage } from "./engine.js";
import { textOfFrames } from "./helper-container.js";

const DOCKER_DEFAULTS = { intervalMs: 30_000, timeoutMs: 30_000, retries: 3 };
/** A service with no check has to stay up this long, so that one with a wrong setting is noticed. */
const SETTLE_MS = 1000;
const [MIN_PAUSE_MS, MAX_PAUSE_MS] = [100, 2000];

export interface HealthPlan {
  argv?: string[];
  intervalMs: number;
  timeoutMs: number;
  retries: number;
  startPeriodMs: number;
  /** These are the TCP ports that the image exposes. */
  ports: number[];
}

type ImageSettings = { Healthcheck?: Docker.HealthConfig; ExposedPorts?: object };

/** Each setting is the compose file's, else the image's, else Docker's. Zero counts as no setting. */
export function healthPlanOf(given: ServiceSpec["healthcheck"] = {}, image: ImageSettings): HealthPlan {
  const { Test = [], Interval, Timeout, Retries, StartPeriod } = image.Healthcheck ?? {};
  const ms = (text: string = "", nanoseconds: number = 0): number => parseDuration(text) ?? nanoseconds / 1e6;
  const [kind, ...words] = given.disable ? [] : (given.test ?? Test);
  return {
    argv: kind === "CMD" ? words : kind === "CMD-SHELL" ? ["/bin/sh", "-c", ...words] : undefined,
    intervalMs: ms(given.interval, Interval) || DOCKER_DEFAULTS.intervalMs,
    timeoutMs: ms(given.timeout, Timeout) || DOCKER_DEFAULTS.timeoutMs,
    retries: given.retries || Retries || DOCKER_DEFAULTS.retries,
    startPeriodMs: ms(given.start_period, StartPeriod),
    ports: Object.keys(image.ExposedPorts ?? {}).flatMap((port) =>
      port.endsWith("/tcp") ? Number.parseInt(port, 10) : [],
    ),
  };
}

/** Resolves to why a service is not healthy, or to nothing once it is. `sandbox` is the container whose network it has. */
export async function whyUnhealthy(
  engine: DockerEngine,
  { service, sandbox }: { service: string; sandbox: string },
  { argv, intervalMs, timeoutMs, retries, startPeriodMs, ports }: HealthPlan,
  signal: AbortSignal,
): Promise<string | undefined> {
  const began = performance.now();
  for (let failures = 0; ; ) {
    const check = argv && (await execIn(engine, service, argv, timeoutMs, signal));
    const { State } = await engine.ask((docker) => docker.getContainer(service).inspect());
    if (!State.Running) return State.OOMKilled ? "ran out of memory" : `exited with code ${State.ExitCode}`;
    const elapsedMs = performance.now() - began;
    if (check && !check.passed) {
      if (++failures >= retries && elapsedMs > startPeriodMs + retries * intervalMs)
        return `did not become healthy in ${Math.round(elapsedMs / 1000)} s. Its check said: ${clip(oneLine(check.output), 500) || "nothing"}`;
    } else if (check || elapsedMs > SETTLE_MS) {
      // A database's image first runs it on a socket alone, to fill it, and an early check passes against that.
      if (ports.length === 0 || elapsedMs > intervalMs || (await listensOnAny(engine, sandbox, ports, signal)))
        return undefined;
    }
    await sleep(Math.min(MIN_PAUSE_MS + elapsedMs / 10, MAX_PAUSE_MS), undefined, { signal });
  }
}

async function listensOnAny(
  engine: DockerEngine,
  sandbox: string,
  ports: number[],
  signal: AbortSignal,
): Promise<boolean> {
  const tables = ["cat", "/proc/net/tcp", "/proc/net/tcp6"];
  const { output } = await execIn(engine, sandbox, tables, DOCKER_DEFAULTS.timeoutMs, signal);
  // A row has the local address, the remote one and the state, in hexadecimal. State 0A is listening.
  return [...output.matchAll(/:(\w{4}) \w+:0000 0A /g)].some(([, port = ""]) =>
    ports.includes(Number.parseInt(port, 16)),
  );
}

async function execIn(
  engine: DockerEngine,
  container: string,
  Cmd: string[],
  timeoutMs: number,
  signal: AbortSignal,
): Promise<{ passed: boolean; output: string }> {
  try {
    return await engine.ask(async (docker) => {
      const exec = await docker.getContainer(container).exec({ Cmd, AttachStdout: true, AttachStderr: true });
      const stream = await exec.start({ hijack: true });
      const giveUp = (): unknown => stream.destroy(new Error("it did not end in time"));
      const timer = setTimeout(giveUp, timeoutMs);
      signal.addEventListener("abort", giveUp);
      const frames = await buffer(stream).finally(() => {
        clearTimeout(timer);
        signal.removeEventListener("abort", giveUp);
      });
      return { passed: (await exec.inspect()).ExitCode === 0, output: textOfFrames(frames) };
    });
  } catch (error) {
    return { passed: false, output: dockerMessage(error) }; // The caller's next request tells whether the service is gone.
  }
}
