import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../meter/index.js";
import { filesBelow, jsonOrNothing } from "../../support/index.js";
import type { AttemptSetting, ProviderEvent } from "../adapter.js";
import { spent } from "./common.js";
import { link, overlay, settingsIn } from "./repository.js";

/** Its settings, the folders that it trusts, and its chats with their index. */
const CALLS_OWN = /^(settings\.json|projects\.json|trustedFolders\.json|tmp$|history$)/;

export const geminiSettingsFile = (env: Environment): string =>
  join(env.GEMINI_CLI_HOME || homedir(), ".gemini/settings.json");

/**
 * Makes a `GEMINI_CLI_HOME` for one call: the user's own, with `settings` laid over theirs. It has no flag for
 * settings, and takes a system file only from folders that are all root's.
 */
export function geminiHome(
  settings: Record<string, object>,
  trusts: boolean,
  { env, file, sessionDir }: AttemptSetting,
): string {
  const [users, home] = [env.GEMINI_CLI_HOME || homedir(), sessionDir()];
  overlay(join(home, ".gemini"), join(users, ".gemini"), CALLS_OWN);
  const trusted = ".gemini/trustedFolders.json";
  for (const name of [".agents", ...(trusts && existsSync(join(users, trusted)) ? [trusted] : [])])
    link(join(home, name), join(users, name));
  const theirs = settingsIn(geminiSettingsFile(env));
  const sections = Object.entries(settings).map(([name, ours]) => [name, { ...Object(theirs[name]), ...ours }]);
  link(
    join(home, ".gemini/settings.json"),
    file("settings.json", JSON.stringify({ ...theirs, ...Object.fromEntries(sections) })),
  );
  return home;
}

interface Answer {
  id?: string;
  type?: string;
  model?: string;
  tokens?: Partial<Record<"input" | "cached" | "tool" | "output" | "thoughts", number>> | null;
}

/** The model's messages, from its record of the chat. A message is written again whenever it changes. */
export function answersIn(home: string): Answer[] {
  return filesBelow(join(home, ".gemini/tmp"), /chats\/[^/]+\.jsonl$/)
    .flatMap((file) => readFileSync(file, "utf8").split("\n"))
    .map((line): Answer => Object(jsonOrNothing(line)))
    .filter(({ type }) => type === "gemini");
}

/** For a launch that ended before it gave its totals. `earlier` are the answers of the launches before it. */
export function usageInChat(home: string, earlier: Answer[]): ProviderEvent[] {
  const answers = new Map(answersIn(home).map((answer) => [answer.id, answer]));
  for (const { id } of earlier) answers.delete(id);
  return [...answers.values()].map(({ tokens, model }) =>
    spent({
      input: [tokens?.input, tokens?.tool],
      cached: [tokens?.cached],
      output: [tokens?.output, tokens?.thoughts],
      model,
    }),
  );
}

/** It tells no reason for a stop, so the length of an answer is the only sign. Its models write 65,536 tokens at most. */
export function reachedLimit(home: string): boolean {
  const { output = 0, thoughts = 0 } = answersIn(home).at(-1)?.tokens ?? {};
  return output + thoughts >= 65_500;
}

/**
 * After a tool call it takes a stream that ends early for a whole answer. Only its record of the chat tells: the
 * token count, which comes at a stream's end, is missing from the last message although the others have one.
 */
export function wasCutOff(home: string): boolean {
  const answers = answersIn(home);
  return answers.some(({ tokens }) => tokens) && !answers.at(-1)?.tokens;
}
