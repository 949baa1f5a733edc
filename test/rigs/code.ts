import { execFileSync } from "node:child_process";
import { standIn } from "./stand-in.js";

const IDENTITY = {
  GIT_AUTHOR_NAME: "user",
  GIT_AUTHOR_EMAIL: "user@example.invalid",
  GIT_COMMITTER_NAME: "user",
  GIT_COMMITTER_EMAIL: "user@example.invalid",
};

/** The user's own shell, in a world's folder. The product is not given its git identity. */
export function shellOf({ dir, env }) {
  const options = { env: { PATH: env.PATH, HOME: env.HOME, ...IDENTITY }, encoding: "utf8", stdio: "pipe" };
  return (script, cwd = dir) => execFileSync("bash", ["-ec", script], { ...options, cwd }).trim();
}

export const COMMIT = "git init -q -b main; git add -A; git commit -qm change";

/** A prompt's line `NAME$ COMMAND` is the agent's one tool call, and what that prints is its reply. Exit code 99 fails the call. */
export const obeying = async ({ prompt, useTool, fail }) => {
  const [, command] = /^\S*\$ (.*)$/m.exec(prompt) ?? [];
  if (!command) return undefined;
  await useTool(command);
  const { stdout, stderr, status } = process
    .getBuiltinModule("node:child_process")
    .spawnSync("bash", ["-c", command], { encoding: "utf8" });
  return status === 99 ? fail("told to fail") : (stdout + stderr).trim() || "ok";
};

/** A script's call of such an agent. */
export const does = (name, command, options = {}, on = "") =>
  `${on}agent(${JSON.stringify(`${name}$ ${command}`)}, ${JSON.stringify(options)})`;

/** Makes a world's folder a repository, with such an agent. `launched` has the names since it was last asked, sorted. */
export function withCode(w) {
  const [sh, agents] = [shellOf(w), standIn(w, obeying)];
  sh(COMMIT);
  return {
    ...w,
    sh,
    agents,
    launched: () =>
      agents
        .take()
        .map((prompt) => prompt.split("$")[0])
        .sort(),
  };
}
