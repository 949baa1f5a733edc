import { dirname, resolve } from "node:path";
import type * as z from "zod";
import type { TemporalOptions } from "../../guest/executors/temporal/index.js";
import { canonicalJson, parseDuration, sha256 } from "../../guest/support/index.js";
import { duration, filled, section } from "./fields.js";

const temporal = section({
  address: filled.optional(),
  namespace: filled.optional(),
  task_queue: filled.optional(),
  store: filled.optional(),
  heartbeat_timeout: duration.optional(),
});

export const executor = section({ temporal: temporal.meta({ keepsNull: true }) });

/** A store that is a relative path starts at the compose file. */
export function temporalOptionsOf({
  file,
  spec,
}: {
  file: string;
  spec: { executor?: z.output<typeof executor> };
}): TemporalOptions {
  const { address, namespace, task_queue, store, heartbeat_timeout } = spec.executor?.temporal ?? {};
  return {
    address,
    namespace,
    taskQueue: task_queue,
    store: store && (/^s3:/i.test(store) ? store : resolve(dirname(file), store)),
    heartbeatMs: heartbeat_timeout === undefined ? undefined : parseDuration(heartbeat_timeout),
  };
}

/** Returns a name for what an agent's commands run on at a worker, as far as the compose file tells. */
export function workerEnvironmentOf(agent: { image?: string; build?: object; workspace?: { setup?: string } }): string {
  return sha256(canonicalJson([agent.image, agent.build, agent.workspace?.setup])).slice(0, 24);
}

/** Those that lead to Temporal and to the shared store. Like model keys, they enter no container. */
export function executorVariablesIn(env: Record<string, string | undefined>): Record<string, string> {
  const wanted = /^(TEMPORAL_|AWS_|AGENT_COMPOSE_STORE$)/;
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value && wanted.test(name) ? [[name, value]] : [])),
  );
}
