import { runInNewContext } from "node:vm";
import { Ajv, type ErrorObject, type ValidateFunction } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { codeOf, messageOf, UserError } from "../../support/errors.js";
import { isTooDeep, type Json, type JsonObject, MAX_JSON_DEPTH } from "../../support/json.js";

export type Checked = { value: Json; problem?: undefined } | { problem: string };

const MAX_PROBLEMS = 10;
const MAX_CHECK_MS = 2000;

/** Says what is wrong with a value, or nothing if it fits. */
export type SchemaCheck = (value: Json) => string | undefined;

const checks = new Map<string, SchemaCheck>();

/** Throws if the schema itself is invalid. A `$ref` to anywhere outside it is never fetched. */
export function schemaCheck(schema: JsonObject): SchemaCheck {
  const text = JSON.stringify(schema);
  const check = checks.get(text) ?? compile(schema, /"pattern(Properties)?":/.test(text));
  checks.set(text, check);
  return check;
}

const validators = new Map<unknown, Ajv>();

function compile({ $schema, ...schema }: JsonObject, hasPatterns: boolean): SchemaCheck {
  const Draft = /2020-12/.test(String($schema)) ? Ajv2020 : /2019-09/.test(String($schema)) ? Ajv2019 : Ajv;
  let ajv = validators.get(Draft);
  // Checking a schema against its draft would double the cost of a short run; compiling it finds the same mistakes.
  ajv ??= formats.default(
    new Draft({
      strict: false,
      allErrors: true,
      // Or a property named "constructor" would be found in every object.
      ownProperties: true,
      logger: false,
      validateSchema: false,
      meta: false,
      addUsedSchema: false,
    }),
  );
  validators.set(Draft, ajv);
  let validate: ValidateFunction;
  try {
    // Without an id, a reference to the root is not found.
    validate = ajv.compile({ $id: "https://schema.invalid/", ...schema });
  } catch (error) {
    throw new UserError(`the schema is invalid: ${messageOf(error)}`);
  }
  return (value) => {
    if (hasPatterns ? withinTime(() => validate(value)) : validate(value)) return undefined;
    return (validate.errors ?? []).slice(0, MAX_PROBLEMS).map(describe).join("; ");
  };
}

/** A pattern can backtrack for hours, and only `vm` can interrupt one. */
function withinTime(validate: () => boolean): boolean {
  try {
    return runInNewContext("validate()", { validate }, { timeout: MAX_CHECK_MS });
  } catch (error) {
    if (codeOf(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new UserError(`a pattern in the schema took more than ${MAX_CHECK_MS} ms to match: simplify it`);
  }
}

function describe({ keyword, instancePath, params, message }: ErrorObject): string {
  if (keyword === "required") return `${instancePath}/${params.missingProperty} is required`;
  if (keyword === "additionalProperties") return `${instancePath}/${params.additionalProperty} is not allowed`;
  const allowed = keyword === "enum" ? `: ${JSON.stringify(params.allowedValues)}` : "";
  return `${instancePath || "/"} ${message}${allowed}`;
}

/** Finds the JSON in a reply (the whole, a fenced block, or the outermost brackets) and checks it. */
export function checkReply(reply: string, check: SchemaCheck): Checked {
  const between = (open: string, close: string): string =>
    reply.slice(reply.indexOf(open), reply.lastIndexOf(close) + 1);
  const fenced = reply.split(/^[ \t]*```\w*[ \t]*\r?$/m).filter((_part, index) => index % 2 === 1);
  const bracketed = [between("{", "}"), between("[", "]")].sort((a, b) => b.length - a.length);
  let problem: string | undefined;
  for (const candidates of [[reply], fenced, bracketed.slice(0, 1), bracketed.slice(1)]) {
    for (const value of candidates.flatMap(parsed)) {
      const wrong = isTooDeep(value) ? `it is nested more than ${MAX_JSON_DEPTH} levels deep` : check(value);
      if (wrong === undefined) return { value };
      problem ??= wrong;
    }
    // JSON that was found and is wrong must not be passed over for some part of it that happens to fit.
    if (problem) return { problem };
  }
  return { problem: "it is not JSON" };
}

function parsed(text: string): Json[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}
