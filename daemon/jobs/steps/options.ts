import * as z from "zod";
import {
  canonicalJson,
  DURATION_RULE,
  isObject,
  MAX_DELAY_MS,
  nameMatches,
  parseDuration,
  sha256,
} from "../../../guest/support/index.js";
import { isOff, jsonObject, UNSUPPORTED } from "../../compose/fields.js";
import { optionFields } from "../../compose/run-options.js";
import type { SandboxChoice } from "../job-sandboxes.js";

// The arguments of `scheduler.*` steps.

/** Options are taken in snake_case too. Unknown ones are ignored, as scripts for other runners expect. */
function options<Shape extends z.ZodRawShape>(shape: Shape) {
  const camel = (name: string): string => name.replace(/_(.)/g, (_whole, letter: string) => letter.toUpperCase());
  return z.preprocess(
    (given) =>
      isObject(given)
        ? Object.fromEntries(
            Object.entries(given).flatMap(([name, value]) => (value === null ? [] : [[camel(name), value]])),
          )
        : (given ?? {}),
    z.object(shape),
  );
}

export const filled = z.string().refine((text) => text.trim() !== "", "must not be blank");
const unsupported = z.unknown().refine(isOff, UNSUPPORTED).optional();
const texts = z.record(z.string(), z.coerce.string());
const timeoutMs = z.number().min(0).max(MAX_DELAY_MS).optional();
const timeout = z
  .string({ error: `must be ${DURATION_RULE}` })
  .transform((text) => parseDuration(text) ?? 0)
  .refine((ms) => ms > 0 && ms <= MAX_DELAY_MS, `must be ${DURATION_RULE}, and at most 24 days`)
  .optional();

const SECRET_NAME = /PASSWORD|_(TOKEN|SECRET|KEY)$/i;

/** `sandboxEnv` is a map to a value or to `{value, secret}`, or a list of `{name, value, secret}`. */
function variablesIn(given: unknown): { name: string; value: string; secret: boolean }[] {
  const entries = Array.isArray(given) ? given.map((one) => [one?.name, one]) : Object.entries(given ?? {});
  return entries.map(([name, one]) => {
    const { value = "", secret = SECRET_NAME.test(name) } = (isObject(one) ? one : { value: one }) as Record<
      string,
      unknown
    >;
    return { name, value: String(value), secret: secret === true };
  });
}

/** Returns the secret values of an argument that has a `sandboxEnv` or an `env`. `patterns` are the project's `redact_env`. */
export function secretsIn(argument: unknown, patterns: string[] = []): string[] {
  if (!isObject(argument)) return [];
  const own = variablesIn(argument.sandboxEnv ?? argument.sandbox_env);
  const named = [...own, ...variablesIn(argument.env)].filter(({ name }) => nameMatches(name, patterns));
  return [...own.filter(({ secret }) => secret), ...named].map(({ value }) => value);
}

const sandboxEnv = z
  .union(
    [z.record(z.string(), z.unknown()), z.array(z.looseObject({ name: filled }))],
    "must be a map, or a list of {name, value}",
  )
  .transform((given) => Object.fromEntries(variablesIn(given).map(({ name, value }) => [name, value])));

const sandboxShape = {
  sandboxPolicy: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["new", "sticky", "reuse"]))
    .optional(),
  title: z.string().optional(),
  sandboxEnv: sandboxEnv.optional(),
  guestImage: unsupported,
  volumes: unsupported,
  pullPolicy: unsupported,
  driver: unsupported,
  workspaceId: unsupported,
  jupyter: unsupported,
};
const commandShape = {
  ...sandboxShape,
  cwd: z.string().optional(),
  env: texts.optional(),
  timeoutMs,
  maxOutputBytes: z.number().min(0).optional(),
};
const schemaShape = { outputSchema: jsonObject.optional(), schema: jsonObject.optional() };

export const shellOptions = options(commandShape);
export const execOptions = options({ ...commandShape, command: filled, args: z.array(z.coerce.string()).default([]) });
export const agentOptions = options({
  ...sandboxShape,
  ...schemaShape,
  agent: filled.optional(),
  timeout,
  agentTimeout: timeout,
});
export const llmOptions = options({ ...schemaShape, model: filled.optional() });
export const workflowOptions = options({
  ...sandboxShape,
  env: texts.optional(),
  timeoutMs,
  resumeRunId: filled.optional(),
  ...optionFields,
});

/** Variables of a step's own need a sandbox of its own, since a sticky one would show them to later jobs. */
export function choiceOf({
  sandboxPolicy,
  title,
  sandboxEnv: env,
}: z.output<z.ZodObject<typeof sandboxShape>>): SandboxChoice {
  if (env && Object.keys(env).length > 0) return { policy: "new", title, key: sha256(canonicalJson(env)) };
  return { policy: sandboxPolicy === "reuse" ? "sticky" : sandboxPolicy, title };
}

export function parsed<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  throw new Error(
    `${what}: ${error.issues.map(({ path, message }) => `${path.join(".")} ${message}`.trim()).join("; ")}`,
  );
}
