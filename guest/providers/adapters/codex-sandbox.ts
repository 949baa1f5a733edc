import { spawnSync } from "node:child_process";
import { clip, MINUTE, oneLine } from "../../support/index.js";
import type { Program } from "../adapter.js";

/** The sandbox's own program says this, before the command has begun. */
export const SANDBOX_COMPLAINT = /(^|"|\n)(bwrap|sandbox-exec): /;

export const SANDBOX_REMEDY =
  "Its sandbox needs user namespaces. On Ubuntu 24.04, allow them: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0. Or run in a container, with --sandbox";

const troubles = new Map<string, string | undefined>();

/** Tries Codex's own sandbox, once for each program, and returns why no command can start in it, if none can. */
export function sandboxTrouble({ command, args = [] }: Program, env: NodeJS.ProcessEnv): string | undefined {
  if (!troubles.has(command)) {
    const first = args.filter((arg) => arg !== "exec");
    const { status, stderr } = spawnSync(command, [...first, "sandbox", "--", "true"], {
      env,
      encoding: "utf8",
      timeout: MINUTE,
    });
    const said = status === 0 ? undefined : stderr?.split("\n").find((line) => SANDBOX_COMPLAINT.test(line));
    troubles.set(command, said && clip(oneLine(said), 300));
  }
  return troubles.get(command);
}
