import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Json } from "../../guest/support/index.js";
import { didYouMean, messageOf } from "../../guest/support/index.js";
import type { ComposeDocument, Path } from "./document.js";
import { readDotenv } from "./dotenv.js";
import { isSource } from "./text-source.js";

export type Environment = Record<string, string | undefined>;

/** Scripts and prompts are left alone, so that their own `${…}` survive. */
const INTERPOLATED = /^(variables\/|agents\/[^/]+\/(env\/|model$|scheduler\/(triggers\/\d+\/)?workflow\/model$))/;
const SOURCES =
  /^(workspaces\/[^/]+|agents\/[^/]+\/(workspace|publish))\/(url|ref|api|signing_key|(app|author)(\/\w+)?|repositories\/\d+(\/(url|ref|image))?)$/;
const NOTIFY = /^(notify\/|public_url$)/;
const EQUIPMENT =
  /^(webhooks\/|(agents\/[^/]+\/)?mcp_servers\/([^/]+\/)?(url$|env\/|headers\/)|agents\/[^/]+\/skills\/)/;
const PLACES =
  /^(volumes\/|agents\/[^/]+\/(image$|build(\/|$)|volumes\/|scheduler\/(model$|run_timeout$|script\/)|(input|output)_schema\/))/;
/** An unset variable is left in these, for the daemon to look up when it fetches. */
const SOURCE_CREDENTIAL =
  /^(workspaces\/[^/]+|agents\/[^/]+\/(workspace|publish|skills\/\d+))(\/repositories\/\d+)?\/(username|password|token)$/;
/** Here a number is a number. Everywhere else it is text as typed, until the schema says otherwise. */
const JSON_VALUED =
  /^(x-|.*\/repositories\/\d+\/args$|agents\/[^/]+\/((input|output)_schema|scheduler\/(triggers\/\d+\/)?workflow\/args)$)/;
const REFERENCE = /\$\{([A-Za-z_][A-Za-z0-9_]*)(?:(:?[-?])([^}]*))?\}/g;
/** These are copied from Docker Compose files, in which `$$` is a dollar sign and `$NAME` needs no braces. */
const SERVICES = /^agents\/[^/]+\/services\//;
const COMPOSE_REFERENCE = new RegExp(`${REFERENCE.source}|\\$(\\$|[A-Za-z_]\\w*)`, "g");

function envFileEntries({ file, value }: ComposeDocument): Json[] {
  if (value.env_file != null) return [value.env_file].flat();
  return [join(dirname(file), ".env"), resolve(".env")].filter(existsSync).slice(0, 1);
}

export function envFilesOf(document: ComposeDocument): string[] {
  return envFileEntries(document).map((path) => resolve(dirname(document.file), String(path)));
}

/** The variables that a file is read with: its dotenv files, under the command's own environment. */
export function environmentFor(document: ComposeDocument): Environment {
  const folder = dirname(document.file);
  const listed = document.value.env_file ?? undefined;
  const paths = envFileEntries(document);
  const values: Environment = {};
  paths.forEach((path, index) => {
    try {
      if (typeof path !== "string") throw new Error("must be a path, or a list of paths");
      Object.assign(values, readDotenv(resolve(folder, path)));
    } catch (error) {
      if (listed === undefined) throw error;
      document.add(Array.isArray(listed) ? ["env_file", index] : ["env_file"], messageOf(error));
    }
  });
  return { ...values, ...process.env };
}

/** Rewrites the document's scalars in place. */
export function interpolate(document: ComposeDocument, env: Environment): void {
  const visit = (value: Json, path: Path): Json => {
    const name = path.join("/");
    if (value === null || (JSON_VALUED.test(name) && !(name.endsWith("_schema") && isSource(value)))) return value;
    if (typeof value === "object") {
      for (const [key, child] of Object.entries(value))
        Reflect.set(value, key, visit(child, [...path, Array.isArray(value) ? Number(key) : key]));
      return value;
    }
    if (typeof value !== "string") return document.typed(path) ?? String(value);
    if (
      ![INTERPOLATED, SOURCES, NOTIFY, EQUIPMENT, PLACES, SERVICES, SOURCE_CREDENTIAL].some((where) => where.test(name))
    )
      return value;
    const unset = new Set<string>();
    const form = SERVICES.test(name) ? COMPOSE_REFERENCE : REFERENCE;
    const text = value.replace(form, (_whole, braced: string | undefined, sign = "?", fallback = "", bare: string) => {
      const variable = braced ?? bare;
      if (variable === "$") return variable;
      const given = Object.hasOwn(env, variable) ? env[variable] : undefined;
      // As in a shell, a colon makes an empty value count as none.
      if (sign.startsWith(":") ? given : given !== undefined) return given;
      if (sign.endsWith("?")) unset.add(variable);
      return fallback;
    });
    if (unset.size > 0 && SOURCE_CREDENTIAL.test(name)) return value;
    const complaints = [...unset].map(
      (one) =>
        `${one} is not set: set it, put it in .env, or write \${${one}:-default}.${didYouMean(one, Object.keys(env))}`,
    );
    if (unset.size > 0) document.add(path, complaints.join(" "));
    return text;
  };
  visit(document.value, []);
}
