import { resolve } from "node:path";
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { providerNamed } from "../../providers/registry.js";
import { messageOf } from "../../support/errors.js";
import { isFile } from "../../support/files.js";
import { canonicalJson, sha256 } from "../../support/index.js";
import { isObject } from "../../support/json.js";
import { didYouMean } from "../../support/suggest.js";
import type { RunOptions } from "../../workflow/options.js";
import { readYaml } from "../../yaml/index.js";
import * as schemas from "./config-schema.js";
import { OdwError } from "./errors.js";
import { ownProviders } from "./programs.js";

export const CONFIG_FILE = ".open-dynamic-workflow/config.yaml";

/** A project's configuration, with the caller's flags and the profile that they chose. */
export interface Project {
  roots: string[];
  /** The files that it was read from. */
  files: string[];
  config: schemas.Config;
  flags: schemas.Flags;
  profile: schemas.Profile;
  profileFacts?: { selected: string; source: string; profilesPath?: string; hash: string };
  profileValues?: { inheritanceChain: string[]; resolved: schemas.Profile };
  /** Each with what it extends laid under it. */
  aliases: Map<string, schemas.Choice>;
  options: RunOptions;
}

const invalid = (message: string): OdwError => new OdwError("CONFIG_VALIDATION_ERROR", message);

const badAlias = (kind: string, message: string): OdwError => new OdwError(`PROVIDER_ALIAS_${kind}`, message);

function readChecked<T>(file: string, schema: z.ZodType<T>): T {
  const { document, lines: lineCounter, mistakes } = readYaml(file, "the configuration");
  const at = (offset: number = 0): string =>
    `${file}:${lineCounter.linePos(offset).line}:${lineCounter.linePos(offset).col}`;
  if (mistakes[0]) throw invalid(`${at(mistakes[0].offset)}: ${mistakes[0].message}`);
  let value: unknown;
  try {
    value = document.toJS() ?? {};
  } catch (error) {
    throw invalid(`${file}: ${messageOf(error)}`);
  }
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const lines = error.issues.map(({ path, message }) => {
    const node = document.getIn(path, true) as { range?: number[] } | undefined;
    return `${at(node?.range?.[0])}: ${toDotPath(path) || "the file"}: ${message}`;
  });
  const [part] = error.issues[0]?.path ?? [];
  if (part === "providerAliases") throw badAlias("INVALID_DEFINITION", lines.join("\n"));
  throw new OdwError(part === "profiles" ? "PROFILE_VALIDATION_ERROR" : "CONFIG_VALIDATION_ERROR", lines.join("\n"));
}

/** Maps are merged key by key, and everything else is replaced. */
function overlaid<T>(under: T, over: T): T {
  if (!isObject(under) || !isObject(over)) return over === undefined ? under : over;
  const keys = new Set([...Object.keys(under), ...Object.keys(over)]);
  return Object.fromEntries([...keys].map((key) => [key, overlaid(under[key], over[key])])) as T;
}

function profileNamed(name: string, all: Record<string, schemas.Profile>, via: string[] = []): schemas.Profile {
  if (via.includes(name))
    throw new OdwError(
      "PROFILE_VALIDATION_ERROR",
      `profiles extend each other in a circle: ${[...via, name].join(" -> ")}`,
    );
  const own = Object.hasOwn(all, name) && all[name];
  if (!own)
    throw new OdwError("PROFILE_NOT_FOUND", `there is no profile "${name}".${didYouMean(name, Object.keys(all))}`);
  const parents = [own.extends ?? []].flat().map((parent) => profileNamed(parent, all, [...via, name]));
  return [...parents, own].reduce(overlaid);
}

/** A profile's ancestors, the most distant first, and then itself. */
function lineOf(name: string, all: Record<string, schemas.Profile>): string[] {
  return [...new Set([...[all[name]?.extends ?? []].flat().flatMap((parent) => lineOf(parent, all)), name])];
}

function aliasNamed(name: string, config: schemas.Config, via: string[] = []): schemas.Choice {
  const { providerAliases: all = {}, providerAliasMaxDepth: most = 8 } = config;
  const chain = [...via, name].join(" -> ");
  if (via.includes(name)) throw badAlias("CYCLE_DETECTED", `provider aliases extend each other in a circle: ${chain}`);
  if (via.length >= most) throw badAlias("MAX_DEPTH_EXCEEDED", `provider aliases are more than ${most} deep: ${chain}`);
  if (providerNamed(name, ownProviders(config)))
    throw badAlias("NAMESPACE_CONFLICT", `the provider alias "${name}" has the name of a provider`);
  const entry = Object.hasOwn(all, name) && all[name];
  if (!entry)
    throw badAlias("PARENT_NOT_FOUND", `the provider alias "${via.at(-1)}" extends "${name}", which does not exist`);
  const { extends: parentName, ...own } = entry;
  const parent = parentName === undefined ? {} : aliasNamed(parentName, config, [...via, name]);
  if (own.provider && parent.provider && own.provider !== parent.provider)
    throw badAlias(
      "PROVIDER_REPLACEMENT",
      `the provider alias "${name}" cannot change the provider of "${parentName}"`,
    );
  const alias = overlaid(parent, own);
  if (!providerNamed(alias.provider ?? "", ownProviders(config)))
    throw badAlias(
      alias.provider ? "PROVIDER_NOT_FOUND" : "PROVIDER_REQUIRED",
      `the provider alias "${name}" must name a provider, not ${JSON.stringify(alias.provider ?? null)}`,
    );
  return alias;
}

export function loadProject({ roots, options }: { roots: string[]; options: RunOptions }): Project {
  const { data: flags, error } = schemas.flags.safeParse(options.dialectOptions ?? {});
  if (error) throw invalid(z.prettifyError(error));
  const found = (path: string): string | undefined => roots.map((root) => resolve(root, path)).find(isFile);
  const named = (path: string | undefined, code: string): string | undefined => {
    if (path && !found(path))
      throw new OdwError(code, `there is no configuration file ${resolve(roots.at(-1) ?? "", path)}`);
    return path && found(path);
  };

  const [configFile, profilesFile] = [
    named(flags.config, "CONFIG_VALIDATION_ERROR") ?? found(CONFIG_FILE),
    named(flags.profiles, "PROFILE_FILE_NOT_FOUND"),
  ];
  const config = configFile ? readChecked(configFile, schemas.config) : {};
  const more = profilesFile ? readChecked(profilesFile, z.object({ profiles: schemas.profiles })).profiles : {};
  const profiles = { ...config.profiles, ...more };
  const profile = flags.profile ? profileNamed(flags.profile, profiles) : {};
  const isIn = (all: object = {}): boolean => Object.hasOwn(all, flags.profile ?? "");
  const source = isIn(more) ? (isIn(config.profiles) ? "external-override" : "external") : "config";
  return {
    roots,
    files: [configFile, profilesFile].flatMap((file) => file ?? []),
    config,
    flags,
    profile,
    profileFacts:
      flags.profile === undefined
        ? undefined
        : {
            selected: flags.profile,
            source,
            profilesPath: isIn(more) ? flags.profiles : undefined,
            hash: sha256(canonicalJson(profile)),
          },
    profileValues: flags.profile
      ? { inheritanceChain: lineOf(flags.profile, profiles), resolved: { ...profile, extends: undefined } }
      : undefined,
    aliases: new Map(Object.keys(config.providerAliases ?? {}).map((name) => [name, aliasNamed(name, config)])),
    options,
  };
}

const REDACTED = ["*_KEY", "*_TOKEN", "*_SECRET", "PASSWORD"];

/** A run whose configuration is broken fails, but its `args` are stored first. */
export function redactedBy(from: Parameters<typeof loadProject>[0]): string[] {
  try {
    return settingsOf(loadProject(from)).redactEnv;
  } catch {
    return REDACTED;
  }
}

/** What holds for a whole run: the command line beats the profile, which beats the configuration. */
export function settingsOf({ config, flags, profile, options }: Project) {
  const { run = {} } = profile;
  return {
    provider: options.provider ?? run.provider ?? config.defaultProvider ?? "mock",
    model: options.forceModel ?? run.model ?? config.defaultModel ?? undefined,
    concurrency: options.concurrency ?? run.concurrency ?? config.concurrency ?? 4,
    timeoutMs: flags.timeoutMs ?? run.timeoutMs ?? config.timeoutMs ?? 900_000,
    maxAgentCalls: options.maxAgentCalls ?? run.maxAgentCalls ?? config.maxAgentCalls ?? undefined,
    failFast: options.failFast ?? run.failFast ?? config.failFast ?? false,
    report: flags.report ?? run.report ?? config.reporting?.mode ?? "pretty",
    outDir: flags.outDir ?? profile.outDir ?? config.outDir ?? ".open-dynamic-workflow/runs",
    outDirSource: flags.outDir ? "cli" : profile.outDir ? "profile" : config.outDir ? "config" : "built-in-default",
    verbose: flags.verbose ?? config.reporting?.verbose ?? false,
    profile: flags.profile,
    toolConcurrency: config.tools?.concurrency ?? 4,
    maxDepth: config.workflow?.maxDepth ?? 8,
    maxLoopRounds: config.workflow?.maxLoopRounds ?? 20,
    passEnv: [...(config.security?.passEnv ?? []), ...(options.passEnv ?? [])],
    redactEnv: [...(config.security?.redactEnv ?? REDACTED), ...(options.redactEnv ?? [])],
  };
}

export type Settings = ReturnType<typeof settingsOf>;
