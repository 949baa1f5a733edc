import { type Environment, type ModelServices, servicesIn } from "../meter/index.js";
import type { SandboxSettings } from "../support/index.js";

/** What the gateway of this sandbox, or else this process's own environment, is set up for. */
export function servicesFor({ services }: SandboxSettings): ModelServices {
  return services ?? servicesIn(process.env);
}

export function unset(names: string[]): Environment {
  return Object.fromEntries(names.map((name) => [name, undefined]));
}
