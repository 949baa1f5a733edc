import { SANDBOX_ENV, setting } from "../support/index.js";

/** What the daemon tells a sandbox of its workspace. */
export interface Provenance {
  /** Where the source is, from the workspace. */
  target: string;
  /** Commits and trees that the daemon's mirror has. */
  known?: string[];
  /** The folder that holds what set-up made. */
  setUp?: string;
  /** Other jobs work in it too. */
  isShared?: boolean;
  /** It is the user's own folder, which nothing may restore. */
  isMounted?: boolean;
}

export function provenance(): Provenance | undefined {
  return JSON.parse(setting(SANDBOX_ENV.provenance) ?? "null") ?? undefined;
}
