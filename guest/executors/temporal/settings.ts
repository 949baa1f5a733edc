import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TLSConfig } from "@temporalio/client";
import * as z from "zod";
import { setting } from "../../support/environment.js";
import { codeOf, messageOf, UserError } from "../../support/errors.js";
import { homePath } from "../../support/home.js";
import { EXIT } from "../../support/index.js";

export const PACKAGES = "@temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity";

export const temporalOptions = z
  .strictObject({
    address: z.string(),
    namespace: z.string(),
    taskQueue: z.string(),
    /** A folder that the caller and all workers share, or `s3://bucket/prefix`. */
    store: z.string(),
    /** How long a worker may be silent before its calls go to another. */
    heartbeatMs: z.number().positive(),
    /** The workers' agent that takes the calls. */
    agent: z.string(),
    /** This changes with that agent's image and set-up. */
    environment: z.string(),
  })
  .partial();
export type TemporalOptions = z.output<typeof temporalOptions>;

export type TemporalSettings = Required<Omit<TemporalOptions, "agent" | "environment">>;

/** The environment beats the options, which come from a compose file or an earlier run. */
export function settingsOf(given: TemporalOptions = {}): TemporalSettings {
  return {
    address: setting("TEMPORAL_ADDRESS") ?? given.address ?? "localhost:7233",
    namespace: setting("TEMPORAL_NAMESPACE") ?? given.namespace ?? "default",
    taskQueue: setting("TEMPORAL_TASK_QUEUE") ?? given.taskQueue ?? "agent-compose",
    store: setting("AGENT_COMPOSE_STORE") ?? given.store ?? join(homePath(), "store"),
    heartbeatMs: given.heartbeatMs ?? 60_000,
  };
}

/** Temporal's packages are optional, since they weigh 180 MB. */
export function optional<T>(loading: Promise<T>): Promise<T> {
  return loading.catch((error) => {
    if (!codeOf(error)?.endsWith("MODULE_NOT_FOUND")) throw error;
    throw new UserError(
      `Temporal's packages are not installed. Beside agent-compose, run: npm install ${PACKAGES}`,
      EXIT.unsupported,
    );
  });
}

function pem(name: string): Uint8Array | undefined {
  const [data, path] = [setting(`TEMPORAL_TLS_${name}_DATA`), setting(`TEMPORAL_TLS_${name}_PATH`)];
  return data ? Buffer.from(data) : path ? readFileSync(path) : undefined;
}

/** Connects as Temporal's own variables say. An API key or a certificate turns TLS on, unless `TEMPORAL_TLS` is false. */
export async function connectWith<T>(
  { address }: TemporalSettings,
  connect: (options: { address: string; apiKey?: string; tls: TLSConfig | false }) => Promise<T>,
): Promise<T> {
  try {
    const apiKey = setting("TEMPORAL_API_KEY");
    const [crt, key, serverRootCACertificate] = ["CLIENT_CERT", "CLIENT_KEY", "SERVER_CA_CERT"].map(pem);
    const serverNameOverride = setting("TEMPORAL_TLS_SERVER_NAME");
    const stated = setting("TEMPORAL_TLS");
    const secure = stated
      ? /^(1|t|true)$/i.test(stated)
      : Boolean(apiKey || crt || serverRootCACertificate || serverNameOverride);
    const tls = secure && { serverNameOverride, serverRootCACertificate, clientCertPair: crt && key && { crt, key } };
    return await connect({ address, apiKey, tls });
  } catch (error) {
    // A worker's connection gives a dump of nested Rust errors.
    const why = /message: "([^"]+)"/.exec(messageOf(error))?.[1] ?? messageOf(error);
    throw new UserError(`cannot reach Temporal at ${address}: ${why}. Check TEMPORAL_ADDRESS`, EXIT.failed);
  }
}
