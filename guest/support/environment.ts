/** This file is below the state root. */
export const SYSTEM_PROMPT_FILE = "agents/system-prompts/system-prompt.txt";
/** This file, below the state root, has the project's agents as profiles for a WorkflowSpec. */
export const PROFILES_FILE = "agents/profiles.json";

/** A variable's value. Blank counts as unset. */
export function setting(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}
