import { type Environment, type ModelServices, servicesIn } from "../meter/index.js";
import { SANDBOX_ENV, setting } from "../support/index.js";

/** What the gateway of this sandbox, or else this process's own environment, is set up for. */
export function currentServices(): ModelServices {
  const told = setting(SANDBOX_ENV.services);
  return told ? JSON.parse(told) : servicesIn(process.env);
}

export function unset(names: string[]): Environment {
  return Object.fromEntries(names.map((name) => [name, undefined]));
}
