import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import stripJsonComments from "strip-json-comments";
import { isObject, type JsonObject, parseJson } from "../../support/json.js";
import { readText } from "../../support/text.js";
import type { AttemptSetting } from "../adapter.js";

/** Its settings, and its chats with their index. */
const CALLS_OWN = /^(settings\.json|projects\.json|tmp$|history$)/;

/**
 * Makes a `GEMINI_CLI_HOME` for one call: the user's own, with `settings` laid over theirs. It has no flag for
 * settings, and takes a system file only from folders that are all root's.
 */
export function geminiHome(settings: Record<string, object>, { env, file, sessionDir }: AttemptSetting): string {
  const [users, home] = [env.GEMINI_CLI_HOME || homedir(), sessionDir()];
  const link = (name: string, target: string): void => {
    rmSync(join(home, name), { recursive: true, force: true });
    symlinkSync(target, join(home, name));
  };
  mkdirSync(join(home, ".gemini"), { recursive: true });
  const found = existsSync(join(users, ".gemini")) ? readdirSync(join(users, ".gemini")) : [];
  const shared = found.filter((name) => !CALLS_OWN.test(name)).map((name) => `.gemini/${name}`);
  for (const name of [".agents", ...shared]) link(name, join(users, name));

  const theirs = settingsIn(join(users, ".gemini/settings.json"));
  const sections = Object.entries(settings).map(([name, ours]) => [name, { ...Object(theirs[name]), ...ours }]);
  link(".gemini/settings.json", file("settings.json", JSON.stringify({ ...theirs, ...Object.fromEntries(sections) })));
  return home;
}

function settingsIn(path: string): JsonObject {
  const value = existsSync(path) && parseJson(stripJsonComments(readText(path, "Gemini's settings")), path);
  return isObject(value) ? value : {};
}

/**
 * After a tool call it takes a stream that ends early for a whole answer. Only its record of the chat tells: the
 * token count, which comes at a stream's end, is missing from the last message although the others have one.
 */
export function wasCutOff(home: string): boolean {
  const dir = join(home, ".gemini/tmp");
  const chats = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((name) =>
    /chats\/[^/]+\.jsonl$/.test(name),
  );
  const answers = chats
    .sort()
    .flatMap((name) => readFileSync(join(dir, name), "utf8").trim().split("\n"))
    .map((line): { type?: string; tokens?: object | null } => JSON.parse(line))
    .filter(({ type }) => type === "gemini");
  return answers.some(({ tokens }) => tokens) && !answers.at(-1)?.tokens;
}
