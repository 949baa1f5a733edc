import { version } from "../../guest/support/index.js";

export function about(): { version: string; os: string; arch: string; compiled_drivers: string[] } {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  return { version: version(), os: process.platform, arch, compiled_drivers: ["docker", "local"] };
}

/** A client that sends its version in this header is answered `OUTDATED` by an older daemon, which does nothing else. */
export const VERSION_HEADER = "agent-compose-version";
export const OUTDATED = 412;

/** By major, minor and patch number. A release is newer than its own prereleases. */
export function isNewer(one: string, other: string): boolean {
  const [a = [], b = []] = [one, other].map((text) => [
    ...text.split(/[.+-]/, 3).map(Number),
    Number(!text.includes("-")),
  ]);
  return (a.map((part, index) => part - (b[index] ?? 0)).find(Boolean) ?? 0) > 0;
}

/** A command says in this header who has given it. */
export const BY_HEADER = "x-agent-compose-by";
