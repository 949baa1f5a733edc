// With `--host`, a `workflow` command runs on the daemon's machine, where its run's files are, and what it prints is sent back.

/** These commands can be run so, each with these options beside `--json`. None names a file there. */
export const REMOTE_OPTIONS: Record<string, string[]> = {
  runs: ["status", "limit", "before"],
  status: [],
  watch: [],
  logs: ["follow"],
  report: ["format", "html"],
  diff: [],
  fetch: [],
  questions: [],
  approve: ["answer", "message"],
  dismiss: ["undo"],
  pause: [],
  stop: [],
  "stop-agent": [],
  "restart-agent": [],
  resume: ["dry-run", "rerun", "max-cost", "latest", "restore", "detach"],
  prune: ["older-than", "include-changes", "dry-run"],
};

/** A flag has no values. */
export interface RemoteCommand {
  args: string[];
  options: Record<string, string[]>;
}

export type Printed = { stream: "stdout" | "stderr"; base64: string };
