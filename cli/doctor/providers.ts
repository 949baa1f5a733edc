import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import type { Environment } from "../../guest/meter/index.js";
import { accessOf, PROTOCOLS } from "../../guest/meter/index.js";
import type { ResolvedProvider } from "../../guest/providers/index.js";
import { adapterOf, commandOf, SANDBOX_REMEDY, sandboxTrouble } from "../../guest/providers/index.js";
import { clip, oneLine } from "../../guest/support/index.js";
import { type Finding, lacking } from "./finding.js";

const VERSION_WAIT_MS = 60_000;

export async function checkProgram(settings: ResolvedProvider, needed: boolean): Promise<Finding> {
  const { provider, args = [] } = settings;
  const adapter = adapterOf(provider);
  const command = commandOf(adapter, settings, process.env);
  const check = `${provider} program`;
  const found = await execa("/bin/sh", ["-c", 'command -v "$0"', command], { reject: false });
  if (found.failed)
    return { check, status: lacking(needed), detail: `"${command}" was not found`, fix: adapter.install };
  // A program of the user's own might take any argument for a prompt.
  if (!adapter.command) return { check, status: "ok", detail: found.stdout };

  const asked = await execa(command, [...args, "--version"], {
    stdin: "ignore",
    reject: false,
    all: true,
    timeout: VERSION_WAIT_MS,
  });
  const version = /\d+\.\d+\.\d+/.exec(asked.all ?? "")?.[0];
  if (asked.failed || !version) {
    const detail = `"${command} --version" failed: ${clip(oneLine(asked.all || String(asked.shortMessage)), 200)}`;
    return { check, status: needed ? "problem" : "warning", detail, fix: adapter.install };
  }
  const { testedVersion = version } = adapter;
  if (version.localeCompare(testedVersion, "en", { numeric: true }) >= 0)
    return { check, status: "ok", detail: version };
  const detail = `${version} is older than ${testedVersion}, which the tests run`;
  return { check, status: "warning", detail, fix: `${adapter.install}@${testedVersion}` };
}

/** Codex's commands run in a sandbox of its own, which some systems do not allow. */
export function checkCodexSandbox(settings: ResolvedProvider, needed: boolean): Finding {
  const command = commandOf(adapterOf(settings.provider), settings, process.env);
  const [check, trouble] = ["codex sandbox", sandboxTrouble({ ...settings, command }, process.env)];
  if (!trouble) return { check, status: "ok", detail: "commands can start" };
  return {
    check,
    status: needed ? "problem" : "warning",
    detail: `no command can start: ${trouble}`,
    fix: SANDBOX_REMEDY,
  };
}

/** Says which key is there, never its value, and sends it nowhere. `gatewayOnly`: a sandbox could not use a login. */
export function checkKey(
  provider: string,
  env: Environment,
  use: { needed: boolean; gatewayOnly: boolean },
): Finding[] {
  const { protocols, login } = adapterOf(provider);
  if (protocols.length === 0 && !login) return [];
  const check = `${provider} key`;
  const isSet = (name: string): boolean => Boolean(env[name]?.trim());
  for (const protocol of protocols) {
    const { baseUrl } = accessOf(protocol, env);
    if (baseUrl && !/^https?:\/\/./i.test(baseUrl)) {
      const fix = `start ${PROTOCOLS[protocol].endpoints.find(isSet)} with https://`;
      return [{ check, status: "problem", detail: "its endpoint is not a URL", fix }];
    }
  }
  const variable = protocols.flatMap((protocol) => PROTOCOLS[protocol].keys).find(isSet);
  const endpoint = protocols.flatMap((protocol) => PROTOCOLS[protocol].endpoints).find(isSet);
  if (variable) return [{ check, status: "ok", detail: `${variable} is set` }];

  const usual = [...protocols.map((protocol) => PROTOCOLS[protocol].usualKey), ...(login?.variables ?? [])][0];
  const file = login?.file && existsSync(join(homedir(), login.file)) ? `~/${login.file}` : undefined;
  const own = login?.variables?.find(isSet) ?? file;
  if (!own && endpoint) {
    const fix = `set ${usual} too, unless that endpoint needs no key`;
    return [{ check, status: "warning", detail: `${endpoint} is set, but no key`, fix }];
  }
  if (!own) {
    return [
      {
        check,
        status: lacking(use.needed),
        detail: "no key and no login",
        fix: `set ${usual} in the environment or .env`,
      },
    ];
  }
  if (!use.gatewayOnly) return [{ check, status: "ok", detail: `logs in with ${own}` }];
  const fix = "give the agent credentials: passthrough";
  return [{ check, status: "problem", detail: `${own} cannot go through the gateway`, fix }];
}
