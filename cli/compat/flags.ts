// The flags that users of Open Dynamic Workflow and of Codex Workflows type.

import { type Command, Option } from "commander";
import { present } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import type { GlobalOptions } from "../support/command.js";
import { ADAPTER_WORDS } from "./cwf.js";
import type { OdwFlags } from "./odw/flags.js";
import { addOdwProjectOptions, addOdwRunOptions, dialectOptionsOf } from "./odw/flags.js";

export interface CompatFlags extends GlobalOptions, OdwFlags, Pick<RunOptions, "storageScope" | "storeRoot"> {
  adapter?: (typeof ADAPTER_WORDS)[number];
}

export const addCompatReadingFlags = addOdwProjectOptions;

export function addCompatRunFlags(command: Command): Command {
  command.addOption(
    new Option("--adapter <name>", "simulate is --mock; the others run the provider's program").choices(ADAPTER_WORDS),
  );
  addOdwRunOptions(addOdwProjectOptions(command));
  return command;
}

export function compatOptionsOf(flags: CompatFlags): RunOptions {
  const { storageScope, storeRoot, adapter } = flags;
  return present({
    mock: adapter === "simulate" || undefined,
    storageScope,
    storeRoot,
    dialectOptions: dialectOptionsOf(flags),
  });
}

/** Whether a command is to print one JSON document. */
export const wantsJson = ({ json, report = "pretty" }: CompatFlags): boolean => json === true || report !== "pretty";
