import * as z from "zod";
import type { ProviderSettings } from "../../guest/providers/index.js";
import { ADAPTERS, EFFORTS, providerNamed, resolveProvider } from "../../guest/providers/index.js";
import type { Json } from "../../guest/support/index.js";
import { isObject, messageOf } from "../../guest/support/index.js";
import { parseTarget } from "./allow-list.js";
import type { ComposeDocument, Path } from "./document.js";
import { checked, filled, list, mapOf, section, text, word } from "./fields.js";

// The keys that say which programs an agent has and what it can reach: `providers`, `network` and `credentials`.

/** Whether a name is known depends on the file's `providers`, so `checkProviders` tells. */
export const providerName = filled.overwrite((name) => providerNamed(name) ?? name);

export const providers = mapOf(
  /^[A-Za-z][\w-]{0,127}$/,
  "letters, digits, - and _, starting with a letter",
  section({
    provider: providerName.optional(),
    command: filled.optional(),
    args: list(text).optional(),
    model: filled.optional(),
    effort: word(...EFFORTS).optional(),
    defaultModel: filled.optional(),
    defaultEffort: word(...EFFORTS).optional(),
    modelFlag: filled.optional(),
    promptMode: word("stdin", "arg").optional(),
  }),
);

export const redactEnv = list(text.regex(/^[\w*]{1,200}$/, "must be the name of a variable, with * for any text"));

/** A word, or a map. A union would report a mistake inside the map as a mistake of the whole. */
export function wordOrMap<Word extends z.ZodType, Map extends z.ZodType>(words: Word, map: Map) {
  return z.unknown().transform((value, context): z.output<Word> | z.output<Map> => {
    const { data, error } = (isObject(value) ? map : words).safeParse(value);
    for (const issue of error?.issues ?? []) context.addIssue({ ...issue });
    return data as z.output<Word> | z.output<Map>;
  });
}

const host = checked((entry) => {
  if (!parseTarget(entry)) throw new Error("must be a host such as example.com, *.example.com or example.com:443");
});
export const network = wordOrMap(word("open", "none"), section({ allow: list(host) }));

const builtIn = providerName.refine(
  (name) => Object.hasOwn(ADAPTERS, name),
  `must be one of ${Object.keys(ADAPTERS).join(", ")}`,
);
export const credentials = wordOrMap(word("gateway", "passthrough"), section({ passthrough: list(builtIn) }));

/** Reports each name of a provider that leads nowhere. It works on the file as written, like `resolveReferences`. */
export function checkProviders(document: ComposeDocument): void {
  const at = (value: Json | undefined, key: string): Json | undefined => (isObject(value) ? value[key] : undefined);
  const entriesOf = (value: Json | undefined): [string, Json][] => Object.entries(isObject(value) ? value : {});
  const configured = providers.safeParse(document.value.providers ?? {}).data as Record<string, ProviderSettings>;
  if (!configured) return; // Its own mistakes are reported by the schema.
  const check = (name: Json | undefined, path: Path): void => {
    try {
      if (typeof name === "string" && name.trim()) resolveProvider(name, configured);
    } catch (error) {
      document.add(path, messageOf(error));
    }
  };

  for (const name of Object.keys(configured)) check(name, ["providers", name]);
  for (const [name, agent] of entriesOf(document.value.agents)) {
    const scheduler = at(agent, "scheduler");
    const triggers = at(scheduler, "triggers");
    const path = ["agents", name, "scheduler"];
    check(at(agent, "provider"), ["agents", name, "provider"]);
    check(at(at(scheduler, "workflow"), "provider"), [...path, "workflow", "provider"]);
    for (const [index, trigger] of (Array.isArray(triggers) ? triggers : []).entries()) {
      check(at(at(trigger, "workflow"), "provider"), [...path, "triggers", index, "workflow", "provider"]);
    }
  }
}
