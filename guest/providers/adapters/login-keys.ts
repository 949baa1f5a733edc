// On the host, a program that knows many model services gets the key of the one that it is to use, and no other.

import { readFileSync } from "node:fs";
import { isFile, MODEL_KEYS, SERVICE_KEYS } from "../../support/index.js";

/** Returns the model keys that a program's settings name, by their variable or by a model of their service. */
export function keysNamedIn(files: string[], args: string[] = []): string[] {
  const text = [...files.filter(isFile).map((file) => readFileSync(file, "utf8")), ...args].join("\n");
  const services = [...text.matchAll(/"(?:\w*model|defaultProvider)"\s*:\s*"([\w.-]+)/g)].map(([, name = ""]) => name);
  const words = new Set([...text.split(/\W+/), ...services.flatMap((name) => SERVICE_KEYS.get(name) ?? [])]);
  return MODEL_KEYS.filter((name) => words.has(name));
}

/** Where neither the model's name nor the settings tell the service, the program chooses among all that have a key. */
export function serviceKeysFor(model: string = "", files: string[], args?: string[]): string[] {
  const named = keysNamedIn(files, args);
  if (model.includes("/")) return [...named, ...(SERVICE_KEYS.get(model.slice(0, model.indexOf("/"))) ?? [])];
  if (model.startsWith("claude")) return serviceKeysFor("anthropic/", files, args);
  if (/^(gpt-\d|o\d|gemini)/.test(model)) return named;
  const ofServices = new Set([...SERVICE_KEYS.values()].flat());
  return named.length > 0 && !model ? named : [...named, ...MODEL_KEYS.filter((name) => ofServices.has(name))];
}
