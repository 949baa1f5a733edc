// An agent's `services` have the forms that Docker Compose gives them. Each key is brought into one of its forms here.

import * as z from "zod";
import { DURATION_RULE, isObject, type Json, parseDuration } from "../../guest/support/index.js";
import type { ComposeDocument } from "./document.js";
import { flag, image, list, mapOf, number, section, text } from "./fields.js";
import type { Environment } from "./interpolate.js";

const PIECE = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)/gs;
const WORD = new RegExp(`(?:${PIECE.source})+`, "gs");

/** Splits a command as a shell would, and expands nothing. It returns nothing if a quote is left open. */
function wordsOf(line: string): string[] | undefined {
  if (line.replace(WORD, "").trim()) return undefined;
  return (line.match(WORD) ?? []).map((word) =>
    word.replace(
      PIECE,
      (_piece, single?: string, double?: string, escaped?: string, plain?: string) =>
        single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? plain ?? "",
    ),
  );
}

const command = z.preprocess(
  (value) => (typeof value === "string" ? (wordsOf(value) ?? value) : value),
  z.array(text, "must be a list, or a text whose quotes are closed"),
);

/** Turns a list of `NAME=VALUE` into a map. A name with no value gets null. */
function asMap(value: unknown): unknown {
  if (!Array.isArray(value) || value.some((entry) => typeof entry !== "string")) return value;
  return Object.fromEntries(
    value.map((entry) => {
      const [name, ...rest] = entry.split("=");
      return [name, rest.length > 0 ? rest.join("=") : null];
    }),
  );
}

const environment = z.preprocess(asMap, mapOf(/^[^=\s\0]+$/, "a name with no spaces and no =", text));

const test = z.preprocess(
  (value) => (typeof value === "string" ? ["CMD-SHELL", value] : value),
  list(text).refine(
    ([kind, ...rest]) => kind === "NONE" || ((kind === "CMD" || kind === "CMD-SHELL") && rest.length > 0),
    "must be a text, or a list of CMD or CMD-SHELL and a command, or [NONE]",
  ),
);

const durationOrZero = text.refine(
  (value) => /^0+[a-z]*$/i.test(value) || parseDuration(value) !== undefined,
  `must be 0s, or ${DURATION_RULE}`,
);

const healthcheck = section({
  test: test.optional(),
  interval: durationOrZero.optional(),
  timeout: durationOrZero.optional(),
  retries: number(0, 1_000_000).optional(),
  start_period: durationOrZero.optional(),
  start_interval: durationOrZero.optional(),
  disable: flag.optional(),
});

const tmpfs = z.preprocess(
  (value) => (typeof value === "string" ? [value] : value),
  list(text.regex(/^\//, "must be an absolute path, such as /data or /data:size=64m")),
);

const service = section(
  {
    image,
    environment: environment.optional(),
    command: command.optional(),
    healthcheck: healthcheck.optional(),
    tmpfs: tmpfs.optional(),
  },
  { short: "image", unsupported: ["ports", "volumes", "build", "depends_on", "networks", "env_file", "restart"] },
);

export const services = mapOf(
  /^(?!localhost$)[a-z0-9][\w.-]{0,62}$/i,
  "a host's name other than localhost, of letters, digits, ., - and _",
  service,
);

export type ServiceSpec = z.output<typeof service>;

/** As in Docker Compose, a variable that is only named takes its value from `env`, or is left out. */
export function fillNamedVariables({ value: { agents } }: ComposeDocument, env: Environment): void {
  const childrenOf = (parent: Json | undefined): Json[] => (isObject(parent) ? Object.values(parent) : []);
  for (const one of childrenOf(agents).flatMap((agent) => (isObject(agent) ? childrenOf(agent.services) : []))) {
    const given = isObject(one) && asMap(one.environment);
    if (!isObject(one) || !isObject(given)) continue;
    const filled = Object.entries(given).map(([name, value]) => [name, value ?? env[name]]);
    one.environment = Object.fromEntries(filled.filter(([, value]) => value !== undefined));
  }
}
