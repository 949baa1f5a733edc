import * as z from "zod";

export const EFFORTS = ["minimal", "low", "medium", "high", "xhigh", "max"] as const;

export const providerSettings = z
  .strictObject({
    /** What this name is an alias of: a provider, or another alias. */
    provider: z.string(),
    command: z.string(),
    /** Put before the arguments that the adapter makes. If they hold its subcommand (`exec`, `run`), that is not repeated. */
    args: z.array(z.string()),
    /** An alias's own. These beat the run's `model` and `effort`, but not a call's. */
    model: z.string(),
    effort: z.string(),
    /** For calls that nothing else gives a model or an effort. */
    defaultModel: z.string(),
    defaultEffort: z.string(),
    /** For a text program: the flag that takes the model. Without one, it cannot be told a model. */
    modelFlag: z.string(),
    /** For a text program: `arg` passes the prompt as the last argument. */
    promptMode: z.enum(["stdin", "arg"]),
  })
  .partial();

/**
 * One entry of `providers`. Under a built-in name it adjusts that provider. Under a new name it is an alias if it has
 * `provider`, and else a program that reads a prompt and prints text.
 */
export type ProviderSettings = z.output<typeof providerSettings>;

export type ProgramSettings = Pick<ProviderSettings, "command" | "args" | "modelFlag" | "promptMode"> & {
  /** Put after the arguments that the adapter makes. */
  laterArgs?: string[];
  /** The command may be a script of the user's, which prints only the answer. */
  isWrapper?: boolean;
};
