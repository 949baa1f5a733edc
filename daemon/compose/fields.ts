import * as z from "zod";
import type { Json, JsonObject } from "../../guest/support/index.js";
import { DURATION_RULE, didYouMean, isObject, messageOf, parseDuration } from "../../guest/support/index.js";

// The pieces that the compose file's schema is made of. Each takes its own output again unchanged, so that the daemon
// can check a project with the schema that made it.

const needs = (what: string) => ({
  error: ({ input }: { input?: unknown }): string => (input === undefined ? "is required" : `must be ${what}`),
});

export const text = z.string(needs("text"));
export const filled = text.refine((value) => value.trim() !== "", "must not be blank");
export const json = z.custom<Json>();
export const jsonObject = z.custom<JsonObject>(isObject, "must be a map");

const FLAGS: Record<string, boolean> = { true: true, yes: true, on: true, false: false, no: false, off: false };
export const flag = z.preprocess(
  (value) => FLAGS[String(value).toLowerCase()] ?? value,
  z.boolean(needs("true or false")),
);

export function number(least: number, most: number, whole: boolean = true) {
  const error = `must be a ${whole ? "whole " : ""}number from ${least} to ${most}`;
  const fits = (value: number): boolean => value >= least && value <= most && (!whole || Number.isInteger(value));
  return z.preprocess(
    (value) => (typeof value === "string" && value.trim() ? Number(value) : value),
    z.number({ error }).refine(fits, error),
  );
}

export const duration = text.refine((value) => parseDuration(value) !== undefined, `must be ${DURATION_RULE}`);

export const durationOrNever = text.refine(
  (value) => value.toLowerCase() === "never" || parseDuration(value) !== undefined,
  `must be never, or ${DURATION_RULE}`,
);

export const NAME = /^[a-z][a-z0-9_-]{0,127}$/;
export const NAME_RULE = "lower-case letters, digits, - and _, starting with a letter";

const envValue = section({ value: text.default(""), secret: flag.optional() }, { short: "value" });
export const env = mapOf(/^[^=\s\0]+$/, "a name with no spaces and no =", envValue);

export const image = text.regex(/^[A-Za-z0-9][\w./:@-]*$/, "is not the name of an image, such as my-guest:latest");

export const UNSUPPORTED = "is not supported by this release";

const INSTEAD: Record<string, string> = {
  k8s: "use docker, or Temporal workers for more than one machine",
  deny: "use default: deny-all, and list what is allowed",
  allowed_ips: "allow the name alone, or each of its addresses",
};

/** One of a few words, in any letter case. */
export function word<const T extends readonly [string, ...string[]]>(...words: T) {
  const error = ({ input }: { input?: unknown }): string =>
    `must be ${words.join(" or ")}.${typeof input === "string" ? didYouMean(input, words) : ""}`;
  return z.preprocess(
    (value) => (typeof value === "string" ? value.trim().toLowerCase() : value),
    z.enum(words, { error }),
  );
}

/** Text that `check` does not throw on. */
export function checked(check: (value: string) => unknown) {
  return filled.superRefine((value, context) => {
    try {
      check(value);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
    }
  });
}

export function list<T extends z.ZodType>(item: T) {
  return z.array(item, needs("a list"));
}

/** A map whose keys the user chooses. */
export function mapOf<T extends z.ZodType>(key: RegExp, rule: string, value: T) {
  const error = ({ code }: { code?: string }): string =>
    code === "invalid_key" ? `this name is not allowed: use ${rule}` : "must be a map";
  return z.record(z.string().regex(key), value, { error });
}

export interface Rule {
  /** Sees the map even when some of its values are wrong, so that all problems come at once. */
  holds(value: Record<string, unknown>): boolean;
  message: string;
  /** The key to point at. */
  at?: string;
}

/** `false`, an empty list or map, or settings that nothing enables. */
export function isOff(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (!isObject(value)) return flag.safeParse(value).data === false;
  return isOff(value.enabled ?? false) && !Object.values(value).some(isObject);
}

interface SectionOptions {
  /** Keys that other runners' files have and that this release cannot honour. */
  unsupported?: string[];
  /** Of those, the ones that a file may have if it switches them off. */
  switchable?: string[];
  /** Keys for which other runners take blank text as no value. */
  mayBeBlank?: string[];
  /** The key that a value other than a map is short for. */
  short?: string;
  rules?: Rule[];
}

/** A map with fixed keys. Keys that start with `x-`, and keys with no value, are dropped. */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
  { unsupported = [], switchable = [], mayBeBlank = [], short, rules = [] }: SectionOptions = {},
) {
  const known = [...Object.keys(shape), ...unsupported];
  const complaint = (key: string): string =>
    unsupported.includes(key)
      ? [UNSUPPORTED, INSTEAD[key] ?? []].flat().join(": ")
      : `unknown key.${didYouMean(key, known)}`;
  // One line for each key, in their order: `reportIssues` takes them apart again.
  const object = z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys" ? issue.keys.map(complaint).join("\n") : needs("a map").error(issue),
  });
  const ruled = rules.reduce(
    (schema, { holds, message, at }) =>
      schema.refine(holds, { error: message, path: at ? [at] : [], when: ({ value }) => isObject(value) }),
    object,
  );
  return z.preprocess((value) => {
    if (!isObject(value)) return value === null ? {} : short && value !== undefined ? { [short]: value } : value;
    const isEmpty = (key: string, child: Json): boolean =>
      (switchable.includes(key) && isOff(child)) ||
      (mayBeBlank.includes(key) && typeof child === "string" && !child.trim()) ||
      (child === null && known.includes(key) && !(shape[key] as z.ZodType | undefined)?.meta()?.keepsNull);
    return Object.fromEntries(
      Object.entries(value).filter(([key, child]) => !key.startsWith("x-") && !isEmpty(key, child)),
    );
  }, ruled);
}

export function exactlyOne(...keys: string[]): Rule {
  return {
    holds: (value) => keys.filter((key) => value[key] !== undefined).length === 1,
    message: `needs exactly one of ${keys.join(", ")}`,
  };
}

export function notBoth(first: string, second: string): Rule {
  return {
    holds: (value) => value[first] === undefined || value[second] === undefined,
    message: `cannot stand beside ${first}`,
    at: second,
  };
}

/** Rules for a map whose `kind` key says which of the others it needs and which it may not have. */
export function keysByKind(kind: string, kinds: Record<string, { needs: string[]; refuses: string[] }>): Rule[] {
  return Object.entries(kinds).flatMap(([name, { needs, refuses }]) => {
    const rule = (key: string, present: boolean, message: string): Rule => ({
      holds: (value) => value[kind] !== name || (value[key] !== undefined) === present,
      message: `${message} with ${kind}: ${name}`,
      at: key,
    });
    return [
      ...needs.map((key) => rule(key, true, "is required")),
      ...refuses.map((key) => rule(key, false, "does not go")),
    ];
  });
}

const SIZE = /^(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?$/i;

export const size = text.regex(SIZE, "must be a size such as 512m or 20g");

export function bytesOf(given: string): number {
  const [, count, unit = ""] = SIZE.exec(given) ?? [];
  return Math.round(Number(count) * 1024 ** (unit ? "kmgt".indexOf(unit.toLowerCase()) + 1 : 0));
}
