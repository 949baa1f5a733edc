import type * as z from "zod";
import { UserError } from "./errors.js";
import { isObject } from "./json.js";
import { didYouMean } from "./suggest.js";
import { clip } from "./text.js";

const KINDS: Record<string, string> = {
  boolean: "true or false",
  string: "text",
  array: "a list",
  object: "an object",
  record: "an object",
};

/** An object's entries, less those that are `undefined` or `null`. */
export function present<T extends object>(given: T): T {
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value != null)) as T;
}

/** Refuses a wrong value or an unknown key by its name, with a suggestion. `null` counts as absent. */
export function checkOptions<Schema extends z.ZodObject>(schema: Schema, given: object): z.output<Schema> {
  const { data, error } = schema.safeParse(present(given), { error: complaint, reportInput: true });
  if (!error) return data;
  const sentences = error.issues.flatMap((issue) => {
    if (issue.code === "unrecognized_keys") {
      const known = issue.path.length === 0 ? Object.keys(schema.shape) : [];
      return issue.keys.map(
        (key) => `there is no option "${[...issue.path, key].join(".")}".${didYouMean(key, known)}`,
      );
    }
    const { input } = issue;
    const hint = issue.code === "invalid_value" ? didYouMean(String(input), issue.values.map(String)) : "";
    const shown =
      typeof input === "string" || isObject(input) || Array.isArray(input) ? JSON.stringify(input) : String(input);
    return `${issue.path.join(".")} ${issue.message}, not ${clip(shown, 80)}${hint && `.${hint}`}`;
  });
  throw new UserError(sentences.join("\n"));
}

function complaint(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_value") return `must be one of ${issue.values.join(", ")}`;
  return issue.code === "invalid_type" ? `must be ${KINDS[issue.expected] ?? `a ${issue.expected}`}` : undefined;
}
