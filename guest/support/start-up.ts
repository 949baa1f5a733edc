import module from "node:module";
import { dropGitVariables } from "./git-variables.js";

/** Call before a program's code is imported. */
export function prepareNode(): void {
  dropGitVariables(process.env);
  if (process.env.AGENT_COMPOSE_DEBUG) process.setSourceMapsEnabled(true);
  (module as { enableCompileCache?(): void }).enableCompileCache?.(); // Since Node 22.8.
}
