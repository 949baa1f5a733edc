import { mkdir, writeFile } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { currentPaths } from "../guest/support/index.js";

/** Writes one line of JSON to standard output. */
export function log(message: string, payload: unknown = {}): void {
  const line = { type: "agent-compose.runtime.log", message, payload, createdAt: new Date().toISOString() };
  process.stdout.write(`${JSON.stringify(line)}\n`);
}

export const report = {
  /** Writes the last part of `name` into `dir`, by default the workspace. Resolves to the file's path. */
  async writeMarkdown(name: string, content: string, { dir = "." }: { dir?: string } = {}): Promise<string> {
    const folder = resolve(currentPaths().workspace, dir);
    const path = resolve(folder, basename(name));
    await mkdir(folder, { recursive: true });
    await writeFile(path, content);
    return path;
  },
};

export const env = {
  get: (name: string): string | undefined => process.env[name],
  all: (): Record<string, string | undefined> => ({ ...process.env }),
  require(name: string): string {
    const value = process.env[name];
    if (!value) throw new Error(`the environment variable ${name} is not set`);
    return value;
  },
};

function refuseSsh(..._given: unknown[]): never {
  throw new Error("runtime.ssh is not supported by this release: write ~/.ssh/config with shell()");
}

export const ssh = { prepareConfig: refuseSsh, command: refuseSsh, scpCommand: refuseSsh, options: refuseSsh };
