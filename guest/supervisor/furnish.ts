import { existsSync, lstatSync, mkdirSync, readFileSync, rmSync, symlinkSync, watch, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { codexEndpointSettings } from "../providers/adapters/codex.js";
import { ADAPTERS, isPassedThrough } from "../providers/registry.js";
import { bundlePath } from "../support/bundle.js";
import { setting } from "../support/environment.js";
import type { SandboxSettings } from "../support/index.js";
import { jsonOrNothing, messageOf } from "../support/index.js";
import { SUPERVISOR_ENV } from "./protocol.js";
import { restoreMountedFiles } from "./set-up-files.js";

const SDK_NAMES = ["agent-compose", "@chaitin-ai/agent-compose-runtime-sdk"];
// Only these, since a mount over the whole home would hide the tools that an image installed there.
const DURABLE_FOLDERS = [".codex", ".claude", ".gemini", ".opencode", ".pi", ".agents"];
const DURABLE_FILES = [".claude.json", ".gitconfig"];
const WRITTEN_BY_US = "# Written by agent-compose at each start. Remove this line to keep your own changes.";

function link(target: string, path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { recursive: true, force: true });
  symlinkSync(target, path);
}

/** Puts into a fresh sandbox what commands expect to find there. */
export function furnish(openAiBaseUrl: string, sandbox: SandboxSettings): void {
  // ESM ignores NODE_PATH, so the SDK has to be in a node_modules folder above the script.
  const modulesDir = setting(SUPERVISOR_ENV.modulesDir);
  if (modulesDir) for (const name of SDK_NAMES) link(bundlePath(), join(modulesDir, name));

  const durableHome = setting(SUPERVISOR_ENV.durableHome);
  if (durableHome) {
    restoreMountedFiles(durableHome);
    for (const name of DURABLE_FOLDERS) mkdirSync(join(durableHome, name), { recursive: true });
    for (const name of [...DURABLE_FOLDERS, ...DURABLE_FILES]) link(join(durableHome, name), join(homedir(), name));
  }

  linkLogins();
  // The other programs read ~/.agents/skills by themselves.
  const claudeSkills = join(homedir(), ".claude", "skills");
  if (!lstatSync(claudeSkills, { throwIfNoEntry: false })) link(join(homedir(), ".agents", "skills"), claudeSkills);
  writeCodexConfig(openAiBaseUrl, sandbox);
}

/** A program that renews its login may put a new file in the link's place. The user's own then has a token that is spent. */
function keepLinked(target: string, path: string): void {
  link(target, path);
  watch(dirname(path), () => {
    try {
      const renewed = lstatSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, "utf8") : "";
      if (jsonOrNothing(renewed) === undefined) return;
      writeFileSync(target, renewed);
      link(target, path);
    } catch (error) {
      console.error(`cannot pass the renewed login ${path} back: ${messageOf(error)}`);
    }
  });
}

/** Links, never copies: a copy that renews its token logs the others out. */
function linkLogins(): void {
  const logins: Record<string, string> = JSON.parse(setting(SUPERVISOR_ENV.logins) ?? "{}");
  for (const name of Object.values(ADAPTERS).flatMap(({ login }) => login?.file ?? [])) {
    const path = join(homedir(), name);
    const target = logins[name];
    if (target) keepLinked(target, path);
    else if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) rmSync(path); // From an earlier start.
  }
}

/** For a `codex` that a shell command starts by itself. */
function writeCodexConfig(baseUrl: string, sandbox: SandboxSettings): void {
  const config = join(homedir(), ".codex", "config.toml");
  if (existsSync(config) && !readFileSync(config, "utf8").startsWith(WRITTEN_BY_US)) return;
  const settings = isPassedThrough("codex", sandbox)
    ? []
    : codexEndpointSettings(baseUrl, { env_key: "OPENAI_API_KEY" });
  mkdirSync(dirname(config), { recursive: true });
  writeFileSync(config, `${[WRITTEN_BY_US, ...settings].join("\n")}\n`);
}
