import { type Command, InvalidArgumentError, Option } from "commander";
import type { JsonObject } from "../../../guest/support/index.js";
import { UserError } from "../../../guest/support/index.js";
import type { GlobalOptions } from "../../support/command.js";
import { wholeNumber } from "../../support/command.js";

// The flags that only Open Dynamic Workflow files take.

export interface OdwFlags {
  config?: string;
  profile?: string;
  profiles?: string;
  strict?: boolean;
  report?: "pretty" | "json" | "jsonl";
  out?: string;
  timeoutMs?: number;
  thinkingEffort?: string;
  retry?: boolean;
  retryMaxAttempts?: number;
  retryDelayMs?: number;
  retryMaxDelayMs?: number;
  retryBackoff?: string;
  retryDisableDelay?: boolean;
  verbose?: boolean;
}

const GROUP = "Open Dynamic Workflow:";

function once(text: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError("The option may be given only once.");
  return text;
}

export const reportOption = (): Option =>
  new Option("-r, --report <mode>", "print its report").choices(["pretty", "json", "jsonl"]).helpGroup(GROUP);

export function addOdwProjectOptions(command: Command): Command {
  const options = [
    new Option("-c, --config <file>", "its configuration (default: .open-dynamic-workflow/config.yaml)"),
    new Option("--profile <name>", "a profile of that configuration").argParser(once),
    new Option("--profiles <file>", "more profiles").argParser(once),
    new Option("--strict", "fail if a workflow, agent or tool of the project cannot be read"),
    new Option("-v, --verbose", "also print each call's prompt and reply"),
  ];
  for (const option of options) command.addOption(option.helpGroup(GROUP));
  return command.addOption(reportOption());
}

export function addOdwRunOptions(command: Command): void {
  const options = [
    new Option("-o, --out <folder>", "where its artifacts go"),
    new Option("--timeout-ms <n>", "for the whole run, and for each call that names none").argParser(
      wholeNumber(1, 2 ** 31 - 1),
    ),
    new Option("--thinking-effort <effort>", "for calls that name none").choices([
      "off",
      "minimal",
      "low",
      "medium",
      "high",
      "xhigh",
    ]),
    new Option("--retry-max-attempts <n>", "retry failed calls").argParser(wholeNumber(1, 101)),
    new Option("--retry-delay-ms <n>", "the first wait").argParser(wholeNumber(0)),
    new Option("--retry-max-delay-ms <n>", "the longest wait").argParser(wholeNumber(0)),
    new Option("--retry-backoff <kind>", "how the wait grows").choices(["exponential", "fixed"]),
    new Option("--retry-disable-delay", "do not wait"),
    new Option("--no-retry", "only calls that ask for it are retried"),
  ];
  for (const option of options) command.addOption(option.helpGroup(GROUP));
}

export function dialectOptionsOf(flags: OdwFlags): JsonObject | undefined {
  const present = (fields: object): JsonObject | undefined => {
    const given = Object.entries(fields).filter(([, value]) => value !== undefined);
    return given.length > 0 ? Object.fromEntries(given) : undefined;
  };
  const retry = present({
    maxAttempts: flags.retryMaxAttempts,
    delayMs: flags.retryDelayMs,
    maxDelayMs: flags.retryMaxDelayMs,
    backoff: flags.retryBackoff,
    disableDelay: flags.retryDisableDelay,
  });
  if (retry && flags.retry === false) throw new UserError("--no-retry does not go with the other retry flags");
  const { config, profile, profiles, strict, out: outDir, timeoutMs, thinkingEffort, verbose } = flags;
  return present({
    config,
    profile,
    profiles,
    strict,
    outDir,
    timeoutMs,
    thinkingEffort,
    verbose,
    retry: flags.retry !== false && retry,
  });
}

export interface FolderFlags {
  workflowsDir?: string;
  agentsDir?: string;
  toolsDir?: string;
}

export type ListFlags = GlobalOptions & OdwFlags & FolderFlags & { dir?: string };

export function addFolderOptions(command: Command): Command {
  for (const kind of ["workflows", "agents", "tools"])
    command.option(`--${kind}-dir <folder>`, `where its ${kind} are`);
  return command;
}
