import { existsSync } from "node:fs";
import { join } from "node:path";
import { findNodeAtLocation, parseTree } from "jsonc-parser";
import { type Source, SourceError } from "../../isolate/source.js";
import { PROFILES_FILE } from "../../support/environment.js";
import { messageOf, UserError } from "../../support/errors.js";
import { type Json, JsonError, parseJson } from "../../support/json.js";
import { MB, readText } from "../../support/text.js";
import type { AgentProfile } from "../../workflow/options.js";
import type { Dialect, ScriptLookup } from "../../workflow/script/dialect.js";
import { runningData } from "../data-body.js";
import { inLanes } from "../lanes.js";
import { boundOf, boundText } from "./bound.js";
import { interpretSpec } from "./interpret.js";
import { specPrelude } from "./prelude.js";
import { childrenOf, type Step } from "./types.js";
import { type SpecProblem, validateSpec } from "./validate.js";

type Profiles = Record<string, AgentProfile>;
const MAX_SHOWN_ERRORS = 20;
/** A spec says how wide it runs, so the default for a run, which follows the cores, must not narrow it. */
const CONCURRENCY = 100;

/** The caller's list, if there is one, with what a sandbox's project says of the same names. */
function profilesOf({ options, stateRoot }: Pick<ScriptLookup, "options" | "stateRoot">): Profiles | undefined {
  const file = stateRoot && join(stateRoot, PROFILES_FILE);
  const project: Profiles | undefined =
    file && existsSync(file) ? JSON.parse(readText(file, "the profiles", 64 * MB)) : undefined;
  if (!options.agentProfiles) return project;
  return Object.fromEntries(
    Object.entries(options.agentProfiles).map(([name, own]) => [name, { ...project?.[name], ...own }]),
  );
}

function locate(source: Source, { path, message }: SpecProblem): SourceError {
  const tree = parseTree(source.text);
  const nearest =
    tree && path.map((_, cut) => findNodeAtLocation(tree, path.slice(0, path.length - cut))).find(Boolean);
  return SourceError.at(source, (nearest ?? tree)?.offset ?? 0, message);
}

function agentsBelow(step: Step): string[] {
  return step.type === "agent" ? [step.agent] : childrenOf(step).flatMap(([, child]) => agentsBelow(child));
}

function documentOf(source: Source): Json {
  try {
    return parseJson(source.text, "the spec");
  } catch (error) {
    throw SourceError.at(source, error instanceof JsonError ? error.offset : 0, messageOf(error));
  }
}

export const spec: Dialect = {
  name: "spec",
  folders: [],
  parse(source, from) {
    const profiles = profilesOf(from);
    const checked = validateSpec(documentOf(source), profiles && Object.keys(profiles));
    if (checked.errors) {
      const [first, ...more] = checked.errors.slice(0, MAX_SHOWN_ERRORS).map((error) => locate(source, error));
      const { file, line, column, reason } = first as SourceError;
      throw new SourceError(file, line, column, [reason, ...more.map(({ message }) => message)].join("\n"));
    }
    const { name, description } = checked.spec;
    const bound = boundOf(checked.spec, from.args);
    const unchecked = profiles
      ? ""
      : "\nIts profiles were not checked: name those that are allowed with --agent-profile.";
    return {
      ...runningData(source, checked.spec),
      meta: { name, description },
      providers: agentsBelow(checked.spec.root).flatMap((agent) => profiles?.[agent]?.provider ?? []),
      options: { ...from.options, concurrency: from.options.concurrency ?? CONCURRENCY },
      warnings: checked.warnings.map((warning) => locate(source, warning).message),
      summary: boundText(bound) + unchecked,
      facts: { agentCalls: bound, profilesChecked: profiles !== undefined },
    };
  },
  prelude(context) {
    const profiles = profilesOf(context);
    if (!profiles) {
      throw new UserError(
        "a WorkflowSpec may use only the profiles that you allow: name them with --agent-profile, or as a compose file's agents",
      );
    }
    return {
      code: `(kernel, config) => (${specPrelude})(kernel, config, ${interpretSpec}, ${inLanes})`,
      config: profiles,
    };
  },
};
