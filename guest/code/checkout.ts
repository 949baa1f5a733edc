import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import type { CallResult } from "../journal/events.js";
import { RunFault } from "../journal/faults.js";
import { clip, oneLine } from "../support/text.js";

export type Changes = NonNullable<CallResult["changes"]>;

// The checkout's own hooks and settings are an agent's to write, and the user's would ask for a name or a signing key.
const QUIET = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "commit.gpgsign=false",
  "gc.auto=0",
  "maintenance.auto=false",
];
const AUTHOR = ["user.name=agent-compose", "user.email=agent-compose@localhost"];

export async function git(cwd: string, ...args: string[]): Promise<string> {
  const settings = [...QUIET, ...AUTHOR].flatMap((setting) => ["-c", setting]);
  const done = await execa("git", [...settings, ...args], { cwd, stdin: "ignore", reject: false });
  if (done.failed) throw new RunFault("git", `git ${args[0]} failed in ${cwd}: ${done.stderr || done.shortMessage}`);
  return done.stdout;
}

/** A private clone of a repository's HEAD. A git worktree would share its stash, branches and locks with the others. */
export class Checkout {
  private constructor(
    private readonly dir: string,
    private readonly base: string,
    /** Where the workspace is in it. */
    readonly cwd: string,
  ) {}

  static async of(workspace: string, dir: string): Promise<Checkout> {
    const facts = await git(workspace, "rev-parse", "--show-toplevel", "HEAD", "--show-prefix").catch((error) => {
      throw new RunFault("git", `an isolated call needs a git repository with a commit. ${error.message}`);
    });
    const [top = "", base = "", prefix = ""] = facts.split("\n");
    rmSync(dir, { recursive: true, force: true });
    mkdirSync(dirname(dir), { recursive: true });
    await git(top, "clone", "--quiet", "--shared", "--no-checkout", "--origin", "origin", "--", top, dir);
    await git(dir, "checkout", "--quiet", "--detach", base);
    await git(dir, "remote", "remove", "origin");
    mkdirSync(join(dir, prefix), { recursive: true });
    return new Checkout(dir, base, join(dir, prefix));
  }

  async moveTo(commit: string): Promise<void> {
    await git(this.dir, "checkout", "--quiet", "--detach", commit);
  }

  /** Commits whatever the agent has not. Returns nothing if all is as it was. */
  async commit(message: string): Promise<Omit<Changes, "branch"> | undefined> {
    const { dir, base } = this;
    await git(dir, "add", "--all");
    if (await git(dir, "diff", "--cached", "--name-only"))
      await git(dir, "commit", "--quiet", "--message", oneLine(message) || "agent");
    const head = await git(dir, "rev-parse", "HEAD");
    return head === base
      ? undefined
      : { head, status: clip(await git(dir, "diff", "--name-status", base, head), 4000) };
  }

  /** Brings what changed into the workspace's repository as `branch`. Its files are not touched. */
  async handBack(workspace: string, branch: string, message: string): Promise<Changes | undefined> {
    const made = await this.commit(message);
    if (!made) return undefined;
    await git(
      workspace,
      "fetch",
      "--quiet",
      "--no-tags",
      "--no-write-fetch-head",
      "--",
      this.dir,
      `+HEAD:refs/heads/${branch}`,
    );
    return { branch, ...made };
  }

  remove(): void {
    rmSync(this.dir, { recursive: true, force: true });
  }
}
