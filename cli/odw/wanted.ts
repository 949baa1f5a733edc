import { existsSync } from "node:fs";
import type { OdwFlags } from "../commands/odw-options.js";

/**
 * Whether a command is to behave as Open Dynamic Workflow's does. A file that is missing or cannot be parsed has no
 * dialect, and then the flags and the folder decide.
 */
export function isOdw(dialect: string | undefined, flags: OdwFlags): boolean {
  if (dialect) return dialect === "odw";
  return Boolean(flags.report ?? flags.config ?? flags.profile) || existsSync(".open-dynamic-workflow");
}

export const odwManners = (): Promise<typeof import("./manners.js")> => import("./manners.js");
