import { type Command, InvalidArgumentError } from "commander";
import { DURATION_RULE, parseDuration } from "../../guest/support/index.js";

export interface GlobalOptions {
  file?: string;
  projectName?: string;
  json?: boolean;
}

/** Gives a command its action: `handler` gets the options, global ones included, and then the arguments. */
export function onRun<Options extends GlobalOptions, Args extends unknown[]>(
  command: Command,
  example: string,
  handler: (options: Options, ...args: Args) => Promise<void> | void,
): Command {
  return command
    .addHelpText("after", `\nExample:\n  agent-compose ${example}`)
    .action(() => handler(command.optsWithGlobals<Options>(), ...(command.processedArgs as Args)));
}

/** A parser for an option that takes a whole number. */
export function wholeNumber(least: number, most: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = /^-?\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(
      `It must be a whole number from ${least}${most === Number.MAX_SAFE_INTEGER ? " up" : ` to ${most}`}.`,
    );
  };
}

/** A parser for an option that takes a duration. It gives milliseconds. */
export function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError(`It must be ${DURATION_RULE}.`);
  return ms;
}

/** A parser for an option that takes words with commas between. */
export function words(text: string): string[] {
  return text.split(",").map((word) => word.trim().toLowerCase());
}

/** A parser for an option that may be given several times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}
