import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { sha256, shellQuote } from "../../guest/support/index.js";
import type { Home } from "./home.js";

// The file that has the system start a home's daemon again: a systemd user unit, or on macOS a launchd agent.

const isMac = process.platform === "darwin";

function unitPath(home: Home): string {
  const name = `agent-compose-${sha256(home.path).slice(0, 8)}`;
  if (isMac) return join(homedir(), "Library/LaunchAgents", `${name}.plist`);
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd/user", `${name}.service`);
}

/** What `systemctl enable` makes. */
const enablingLink = (path: string): string => join(dirname(path), "default.target.wants", basename(path));

export function hasUnit(home: Home): boolean {
  return existsSync(unitPath(home));
}

/** Writes the unit. Returns its path, and the commands that put it to work without waiting for the next login. */
export function installUnit(home: Home, argv: string[]): { path: string; commands: string[] } {
  const path = unitPath(home);
  const env = { AGENT_COMPOSE_HOME: home.path, PATH: process.env.PATH ?? "" };
  removeUnit(home);
  mkdirSync(dirname(isMac ? path : enablingLink(path)), { recursive: true });
  writeFileSync(
    path,
    isMac ? launchdAgent(basename(path, ".plist"), argv, env, home.log) : systemdUnit(argv, env, home.log),
  );
  const handOver = "agent-compose daemon stop --keep-jobs";
  if (isMac) return { path, commands: [handOver, `launchctl bootstrap gui/${process.getuid?.()} ${shellQuote(path)}`] };
  symlinkSync(path, enablingLink(path));
  const start = `systemctl --user daemon-reload && systemctl --user start ${basename(path)}`;
  return { path, commands: [handOver, start, "loginctl enable-linger"] };
}

/** Returns the path of the unit that there was. */
export function removeUnit(home: Home): string | undefined {
  const path = unitPath(home);
  const existed = existsSync(path);
  for (const file of [path, enablingLink(path)]) rmSync(file, { force: true });
  return existed ? path : undefined;
}

function systemdUnit(argv: string[], env: Record<string, string>, log: string): string {
  const literal = (text: string): string => text.replaceAll("%", "%%");
  const quoted = (text: string): string => literal(JSON.stringify(text));
  const variables = Object.entries(env).map(([name, value]) => quoted(`${name}=${value}`));
  return `[Unit]
Description=agent-compose daemon
StartLimitIntervalSec=0

[Service]
ExecStart=${argv.map((word) => quoted(word).replaceAll("$", () => "$$")).join(" ")}
Environment=${variables.join(" ")}
StandardOutput=append:${literal(log)}
Restart=on-failure
RestartSec=5
# Sandboxes of the local driver outlive the daemon.
KillMode=process

[Install]
WantedBy=default.target
`;
}

function launchdAgent(label: string, argv: string[], env: Record<string, string>, log: string): string {
  const string = (text: string): string =>
    `<string>${text.replace(/[&<>]/g, (one) => `&#${one.charCodeAt(0)};`)}</string>`;
  const variables = Object.entries(env).map(([name, value]) => `<key>${name}</key>${string(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
  <key>Label</key>${string(label)}
  <key>ProgramArguments</key><array>${argv.map(string).join("")}</array>
  <key>EnvironmentVariables</key><dict>${variables.join("")}</dict>
  <key>StandardOutPath</key>${string(log)}
  <key>StandardErrorPath</key>${string(log)}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>
</dict></plist>
`;
}
