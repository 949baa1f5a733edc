import { spawn } from "node:child_process";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { signalGroups } from "../process/index.js";
import { clip, codeOf, EXIT, oneLine, UserError } from "../support/index.js";
import { nameOf } from "./names.js";

// Hooks and monitors are an agent's to write. The user's settings would ask for a key, write into their repository, or
// take a file for unchanged by its modification time.
const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.splitIndex=false",
  "core.untrackedCache=false",
  "core.ignoreStat=false",
  "core.trustctime=true",
  "core.checkStat=default",
  "core.safecrlf=false",
  "core.quotePath=false",
  "commit.gpgsign=false",
  "gc.auto=0",
  "maintenance.auto=false",
  "submodule.recurse=false",
];
const QUIET = { GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0", GIT_LITERAL_PATHSPECS: "1", LC_ALL: "C" };

export const AUTHOR = { name: "agent-compose", email: "agent-compose@localhost" };

export class GitError extends UserError {
  readonly code: string = "git";

  constructor(
    message: string,
    readonly status?: number,
    readonly stdout: string = "",
  ) {
    super(message, EXIT.failed);
  }
}

export interface GitOptions {
  env?: Record<string, string | undefined>;
  /** These go to `git -c`. Other users can read these, so a secret goes into `env`. */
  settings?: string[];
  signal?: AbortSignal;
}

/** The one way to call git. Not execa: every run starts with a snapshot, and loading it would show in `bench/`. */
export class Git {
  constructor(
    readonly cwd: string,
    private readonly options: GitOptions = {},
  ) {}

  with({ env, settings = [], signal }: GitOptions, cwd: string = this.cwd): Git {
    const own = this.options;
    return new Git(cwd, {
      env: { ...own.env, ...env },
      settings: [...(own.settings ?? []), ...settings],
      signal: signal ?? own.signal,
    });
  }

  /** Nothing that it started is alive when this settles, so its folder can be deleted. */
  async bytes(args: string[], input?: string | Uint8Array): Promise<Buffer> {
    const { env, settings = [], signal } = this.options;
    signal?.throwIfAborted();
    const argv = [...[...SETTINGS, ...settings].flatMap((one) => ["-c", one]), ...args];
    const child = spawn("git", argv, { cwd: this.cwd, env: { ...process.env, ...QUIET, ...env }, detached: true });
    if (child.pid === undefined) {
      const [error] = await once(child, "error");
      throw new GitError(`git could not be started in ${this.cwd} (${codeOf(error)})`);
    }
    const stop = (): void => void signalGroups([child.pid as number], "SIGTERM");
    signal?.addEventListener("abort", stop);
    child.stdin.on("error", () => child.stdin.destroy()).end(input); // Its end tells the cause.
    const [stdout, stderr, [status]] = await Promise.all([
      buffer(child.stdout),
      buffer(child.stderr),
      once(child, "close"),
    ]);
    signal?.removeEventListener("abort", stop);
    signal?.throwIfAborted();
    if (status === 0) return stdout;
    const why = clip(oneLine(stderr.toString()), 1000) || `exit code ${status}`;
    throw new GitError(`git ${args[0]} failed: ${why}`, status, stdout.toString());
  }

  async run(args: string[], input?: string | Uint8Array): Promise<string> {
    return (await this.bytes(args, input)).toString().replace(/\n$/, "");
  }

  /** Asks a question to which git says no by failing. */
  maybe(args: string[]): Promise<string | undefined> {
    return this.run(args).catch((error) => (error instanceof GitError ? undefined : Promise.reject(error)));
  }

  /** Splits the output of a command that was given `-z`. */
  async list(args: string[], input?: Uint8Array): Promise<string[]> {
    return nameOf(await this.bytes(args, input))
      .split("\0")
      .slice(0, -1);
  }

  async lines(args: string[], input?: string | Uint8Array): Promise<string[]> {
    return (await this.run(args, input)).split("\n").filter(Boolean);
  }

  commitOf(name: string): Promise<string | undefined> {
    return this.maybe(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`]);
  }

  treeOf(commit: string): Promise<string> {
    return this.run(["rev-parse", "--verify", "--end-of-options", `${commit}^{tree}`]);
  }

  emptyTree(): Promise<string> {
    return this.run(["hash-object", "-t", "tree", "--stdin"], "");
  }

  async descends(commit: string, from: string): Promise<boolean> {
    return commit === from || (await this.maybe(["merge-base", "--is-ancestor", from, commit])) !== undefined;
  }

  /** Resolves to the refs' objects, by their whole names. */
  async refs(...prefixes: string[]): Promise<Record<string, string>> {
    const lines = await this.lines(["for-each-ref", "--format=%(refname) %(objectname)", ...prefixes]);
    return Object.fromEntries(lines.map((line) => line.split(" ")));
  }
}
