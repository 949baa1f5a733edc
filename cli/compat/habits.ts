import { existsSync } from "node:fs";
import { relative } from "node:path";
import { EXIT, messageOf, UserError } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import type { Start } from "../runs/start.js";
import type { Manners } from "../views/text/attached.js";
import type { ValidateRequest, Validation } from "../workflows/validate.js";
import { validateWorkflow } from "../workflows/validate.js";
import type { CompatFlags } from "./flags.js";
import { standsInFor } from "./names.js";

import type { Subject } from "./odw/manners.js";

/** How the `workflow` commands behave for a file of one dialect. */
export interface Habits {
  /** The error to end with, when a command is refused before a run exists. */
  refusal(error: unknown): unknown;
  /** The same, for `validate`. */
  invalidity(error: unknown): unknown;
  validate(file: string, request: ValidateRequest): Promise<Validation>;
  /** What `validate` says of a good file, if it is not the usual. */
  validText?(validation: Validation): string;
  /** What `--dry-run` does with no resume, if anything. */
  dryRun?(file: string, options: RunOptions): Promise<void>;
  /** Decides how a run is shown. It throws if the run must not start. */
  manners(start: Start, subject: Subject): Promise<Manners | undefined>;
}

/** A file that is missing or cannot be parsed has no dialect, and then the flags and the folder decide. */
function isOdw(dialect: string | undefined, flags: CompatFlags): boolean {
  if (dialect) return dialect === "odw";
  if (standsInFor()) return standsInFor() === "odw";
  return Boolean(flags.report ?? flags.config ?? flags.profile) || existsSync(".open-dynamic-workflow");
}

export async function habitsOf(dialect: string | undefined, flags: CompatFlags): Promise<Habits> {
  if (isOdw(dialect, flags)) {
    const { refusalOf, checked, printDryRun, mannersFor } = await import("./odw/manners.js");
    return {
      refusal: (error) => refusalOf(error, flags),
      invalidity: (error) => refusalOf(error, flags),
      validate: (file, { dir, options = {} }) => checked(file, dir, options),
      validText:
        standsInFor() &&
        (({ meta, file }) => `✓ Validated workflow "${meta.name}" at ${relative(process.cwd(), file)}`),
      dryRun: async (file, options) => printDryRun(await checked(file, process.cwd(), options), flags),
      manners: (start, subject) => mannersFor(start, flags, subject),
    };
  }
  return {
    refusal: (error) => error,
    // These two systems end with 1.
    invalidity: (error) =>
      dialect === "spec" || dialect === "cwf" ? new UserError(messageOf(error), EXIT.failed) : error,
    validate: validateWorkflow,
    async manners({ request }) {
      if (!request.options.dialectOptions && (flags.report ?? "pretty") === "pretty") return undefined;
      throw new UserError(
        `this is a ${dialect} workflow, and takes none of the flags that --help lists under Open Dynamic Workflow`,
      );
    },
  };
}
