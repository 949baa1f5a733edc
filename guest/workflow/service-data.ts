// No snapshot has a service's data. So where a resume meets services that have started afresh, the commands that it
// reuses are run again before the next call that has to run. For example:
//
//   await shell("./migrate");   is reused, and its database is gone
//   await shell("./test");      failed before, so "./migrate" runs again first
//
// They run on the files that they found then, in a checkout of their own, so that they undo nothing in the workspace.
// `Checkout.bringTo` does the same for a worktree.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { EarlierCommand } from "../code/index.js";
import { type CallResult, codeState, isInWorkspace, type RunHeader } from "../journal/index.js";
import { type CommandSpec, runScriptCommand } from "../process/index.js";
import { lazy, plural } from "../support/index.js";
import type { RunHost } from "./hosts/run-host.js";
import type { Recorder } from "./recorder.js";
import type { CodeRecord } from "./snapshots/code-record.js";
import type { Checkouts } from "./worktrees/checkouts.js";
import { rethrowAsCallFailure } from "./worktrees/save-change.js";

/** Sees that the workspace's services have had each command that the run has come past. */
export class ServiceData {
  private readonly missed = new Map<string, EarlierCommand>();
  private filling: Promise<void> = Promise.resolve();
  /** This lists the commands that these services have had, also under earlier engines. */
  private readonly file: string;
  private readonly had = lazy(() => new Set(existsSync(this.file) ? readFileSync(this.file, "utf8").split("\n") : []));

  constructor(
    private readonly run: {
      host: RunHost;
      header: RunHeader;
      code: CodeRecord;
      checkouts: Checkouts;
      recorder: Recorder;
    },
  ) {
    this.file = join(tmpdir(), `agent-compose-services-${run.host.servicesId}`);
  }

  /** Call this with the result of each command in the workspace, new or reused. */
  note(command: CommandSpec, { origin, effect, details }: CallResult): void {
    const { host, header, code } = this.run;
    if (!host.servicesId || details?.exitCode === undefined || !isInWorkspace(effect)) return;
    const name = `${origin.runId} ${origin.index}`;
    const snapshot = code.snapshots[effect.from];
    if (origin.runId === header.runId) appendFileSync(this.file, `${name}\n`);
    else if (!this.had().has(name)) this.missed.set(name, { ...command, found: snapshot && codeState.parse(snapshot) });
  }

  /** Call this before a call works in the workspace. */
  fill(signal: AbortSignal): Promise<void> | undefined {
    if (this.missed.size === 0) return undefined;
    this.filling = this.filling.catch(() => undefined).then(() => this.runMissed(signal).catch(rethrowAsCallFailure));
    return this.filling;
  }

  private async runMissed(signal: AbortSignal): Promise<void> {
    const { header, code, checkouts, recorder } = this.run;
    const [first] = this.missed.values();
    if (!first) return;
    const message = `the services have started afresh, so ${plural(this.missed.size, "earlier command")} will run again first`;
    recorder.emit({ type: "log", message });
    const base = code.workspace.repository && first.found?.commit;
    const checkout = base ? await checkouts.maker.makeScratch(checkouts.newDir(), base, signal) : undefined;
    try {
      for (const [name, command] of this.missed) {
        if (base && checkout) await checkout.bringTo({ base, rebuildCommands: [command] }, checkouts.maker.prefix);
        else await runScriptCommand(command, header.workspace, signal);
        appendFileSync(this.file, `${name}\n`);
        this.had().add(name);
        this.missed.delete(name);
      }
    } finally {
      await checkout?.remove();
    }
  }
}
