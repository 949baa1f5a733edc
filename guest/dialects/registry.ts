import { UserError } from "../support/errors.js";
import { didYouMean } from "../support/suggest.js";
import type { Dialect } from "../workflow/script/dialect.js";
import { claude, native } from "./native/dialect.js";

/** Most scripts are native, and their start must not wait for the other dialects' code. */
const DIALECTS: Record<string, () => Dialect | Promise<Dialect>> = {
  native: () => native,
  claude: () => claude,
  odw: async () => (await import("./odw/dialect.js")).odw,
  cwf: async () => (await import("./cwf/dialect.js")).cwf,
  spec: async () => (await import("./spec/dialect.js")).spec,
};

export async function dialectNamed(name: string): Promise<Dialect> {
  const names = Object.keys(DIALECTS);
  const load = names.includes(name.toLowerCase()) && DIALECTS[name.toLowerCase()];
  if (!load) throw new UserError(`unknown dialect "${name}" (known: ${names.join(", ")}).${didYouMean(name, names)}`);
  return load();
}
