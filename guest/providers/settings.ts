export const EFFORTS = ["minimal", "low", "medium", "high", "xhigh", "max"] as const;

/**
 * One entry of `providers`. Under a built-in name it adjusts that provider. Under a new name it is an alias if it has
 * `provider`, and else a program that reads a prompt and prints text.
 */
export interface ProviderSettings {
  /** What this name is an alias of: a provider, or another alias. */
  provider?: string;
  command?: string;
  /** Put before the arguments that the adapter makes. If they hold its subcommand (`exec`, `run`), that is not repeated. */
  args?: string[];
  /** An alias's own. These beat the run's `model` and `effort`, but not a call's. */
  model?: string;
  effort?: string;
  /** For calls that nothing else gives a model or an effort. */
  defaultModel?: string;
  defaultEffort?: string;
  /** For a text program: the flag that takes the model. Without one, it cannot be told a model. */
  modelFlag?: string;
  /** For a text program: `arg` passes the prompt as the last argument. */
  promptMode?: "stdin" | "arg";
}

export type ProgramSettings = Pick<ProviderSettings, "command" | "args" | "modelFlag" | "promptMode">;

/** The options of a run that say which program and model a call gets, and what that program sees. */
export interface RoutingOptions {
  /** For calls that name none. */
  provider?: string;
  /** For calls of the run's provider that name none. */
  model?: string;
  /** For calls that name none. */
  effort?: string;
  /** `--model`: beats a call's own. If `provider` is set, only for that provider's calls. */
  forceModel?: string;
  /** `--reasoning`: beats a call's own. */
  forceEffort?: string;
  /** By `phase:agent`, agent or phase, where an agent is a call's key or label. It beats `forceModel`. */
  modelMap?: Record<string, string>;
  /** Renames whichever model was chosen. */
  modelAliases?: Record<string, string>;
  promptSuffix?: string;
  providers?: Record<string, ProviderSettings>;
  /** Names of variables, with `*` for any text, whose values are masked wherever the run is stored or shown. */
  redactEnv?: string[];
  /** If given, programs get only these variables (`*` as above), the basic ones, and their own key and endpoint. */
  passEnv?: string[];
}
