import { type Command, InvalidArgumentError, Option } from "commander";
import type { RunOptions } from "../../guest/journal/events.js";
import { MB } from "../../guest/support/text.js";
import { LIMITS, type LimitName } from "../../guest/workflow/limits.js";
import { wholeNumber } from "../command.js";
import { addOdwProjectOptions, addOdwRunOptions, dialectOptionsOf } from "./odw-options.js";
import { addRoutingOptions, routingOptionsOf } from "./routing-options.js";

// The flags that become a run's `RunOptions`. `workflow run` and `workflow resume` share them.

/** For each limit: its flag, the flag's unit, and what it bounds. */
const LIMIT_FLAGS: Record<LimitName, [flag: string, unit: number, help: string]> = {
  concurrency: ["--concurrency", 1, "calls at once"],
  maxAgentCalls: ["--max-agent-calls", 1, "agent calls that are really made"],
  tokenBudget: ["--token-budget", 1, "tokens, with those of the runs that it resumes"],
  callTimeoutMs: ["--call-timeout-ms", 1, "time for one attempt at a call; 0 is none"],
  idleTimeoutMs: ["--idle-timeout-ms", 1, "time that a call may print nothing; 0 is none"],
  maxValueBytes: ["--max-value-mb", MB, "size of a prompt or a result"],
  scriptMemoryBytes: ["--script-memory-mb", MB, "the script's memory"],
  scriptSliceMs: ["--script-slice-ms", 1, "time that the script may compute without waiting"],
  backoffMs: ["--backoff-ms", 1, "the first wait after a rate limit"],
  parkMs: ["--park-ms", 1, "the longest that a parked run sleeps between tries"],
};

const PLAIN = [
  "provider",
  "permissions",
  "dialect",
  "allowShell",
  "failFast",
  "executor",
  "storageScope",
  "storeRoot",
] as const;

function profiles(text: string, earlier: RunOptions["agentProfiles"] = {}): RunOptions["agentProfiles"] {
  const [, name, provider, model] = /^([a-z][a-z0-9-]*)(?:=([^:]+)(?::(.+))?)?$/.exec(text.trim()) ?? [];
  if (name) return { ...earlier, [name]: { ...(provider && { provider }), ...(model && { model }) } };
  throw new InvalidArgumentError(
    "It must be NAME or NAME=PROVIDER[:MODEL], where a name is lower-case letters, digits and dashes.",
  );
}

export function profileOption(): Option {
  const help = "a profile that a WorkflowSpec may use, as NAME[=PROVIDER[:MODEL]]; repeatable";
  return new Option("--agent-profile <name>", `${help} (default: the compose file's agents)`).argParser(profiles);
}

/** Those that decide whether a file is valid. */
export function addReadingOptions(command: Command): Command {
  return addOdwProjectOptions(command)
    .option("--dialect <name>", "the file's format, where it cannot be told: native, claude, odw, cwf or spec")
    .addOption(profileOption());
}

export function addRunOptions(command: Command): Command {
  const permissions = new Option("--permissions <level>", "for calls that name none (default: read-only on the host)");
  command
    .option("-p, --provider <name>", "for calls that name none (default: codex)")
    .addOption(permissions.choices(["read-only", "workspace-write", "full"]))
    .addOption(new Option("--executor <name>", "where agent calls run").choices(["local", "temporal"]))
    .option("--mock", "send every agent call to the mock provider")
    .addOption(
      new Option("--adapter <name>", "simulate is --mock; the others run the provider's program").choices([
        "auto",
        "sdk",
        "exec",
        "simulate",
      ]),
    )
    .option("--allow-shell", "let shell() run commands on this machine")
    .option("--fail-fast", "end the run at the first failed call");
  addReadingOptions(command);
  addOdwRunOptions(command);
  addRoutingOptions(command);
  for (const [name, [flag, unit, help]] of Object.entries(LIMIT_FLAGS)) {
    const [least, most, usual] = LIMITS[name as LimitName];
    const said = Number.isFinite(usual) ? `${help} (default: ${usual / unit})` : help;
    const parse = wholeNumber(Math.ceil(least / unit), most / unit);
    command.addOption(new Option(`${flag} <n>`, said).argParser(parse).helpGroup("Limits:"));
  }
  return command;
}

export function runOptionsOf(given: object): RunOptions {
  const flags = given as Record<string, unknown>;
  const limits = Object.entries(LIMIT_FLAGS).map(([name, [flag, unit]]) => {
    const value = flags[new Option(flag).attributeName()];
    return [name, value === undefined ? value : Number(value) * unit];
  });
  return Object.fromEntries([
    ...PLAIN.map((name) => [name, flags[name]]),
    ["mock", flags.adapter === "simulate" || flags.mock],
    ["dialectOptions", dialectOptionsOf(given)],
    ["agentProfiles", flags.agentProfile],
    ...limits,
    ...Object.entries(routingOptionsOf(given)),
  ]);
}
