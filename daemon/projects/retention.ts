import { existsSync, readdirSync, rmdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { sizeOfStamp, takeInventory, trimPool } from "../../guest/code/index.js";
import { MB, MINUTE, parseDuration } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import { bytesOf } from "../compose/fields.js";
import type { Sandboxes } from "../sandbox/sandboxes.js";
import type { PastJob } from "../store/history.js";
import { isForSetUp, type SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { removeFolder } from "../support/folders.js";
import type { Home } from "../support/home.js";
import { copiedWorkspaceOf, mirrorNameOf } from "../workspaces/workspaces.js";
import { needsSetUpImage } from "./set-up-retention.js";

const DEFAULTS = { max_age: "30d", max_jobs: 1000 };
const EVENTS_PER_JOB = 10;
const MIN_EVENTS = 10_000;
/** A workspace that was made whole for `files` or `cp` stays so for this long. */
const WHOLE_MS = 10 * MINUTE;
const UNUSED_SET_UP_MS = 7 * 24 * 60 * MINUTE;

const namesIn = (dir: string): string[] => (existsSync(dir) ? readdirSync(dir) : []);

async function bytesBelow(dir: string): Promise<number> {
  const stamps = [...(await takeInventory(dir, () => false)).values()];
  return stamps.reduce((sum, stamp) => sum + (stamp[0] === "f" ? sizeOfStamp(stamp) : 0), 0);
}

/** Deletes what a project no longer has to keep. Sticky workspaces stay, and so do changes that exist nowhere else. */
export class Retention {
  /** By project: why it is past `max_bytes`. */
  readonly excesses = new Map<string, string>();
  private readonly startedAt = Date.now();

  constructor(
    private readonly home: Home,
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    private readonly logging: (step: () => Promise<unknown>) => Promise<void>,
    private readonly tell: (project: string, text: string) => void,
  ) {}

  /** With its log, its artifacts and its runs. */
  async deleteJob(job: PastJob): Promise<void> {
    for (const dir of this.foldersOf(job).filter(existsSync)) await removeFolder(dir);
    this.store.history.deleteJob(job.id);
  }

  async sweep(deployment: Deployment): Promise<void> {
    const { name, spec } = deployment;
    const { history, runCode } = this.store;
    const { max_age = DEFAULTS.max_age, max_jobs = DEFAULTS.max_jobs, max_bytes } = spec.retention ?? {};
    const before = Math.max(Date.now() - (parseDuration(max_age) ?? Infinity), 0);
    const holders = runCode.holders(name);
    const past = history.past(name, before, max_jobs);
    const mayGo = past.filter(({ id, latest }) => !latest && !holders.has(id));
    for (const job of mayGo.filter(({ surplus }) => surplus)) await this.logging(() => this.deleteJob(job));
    history.trim(name, before, Math.max(max_jobs * EVENTS_PER_JOB, MIN_EVENTS));
    await this.sweepSandboxes(name);
    if (max_bytes)
      await this.holdToSize(
        name,
        max_bytes,
        mayGo.filter(({ surplus }) => !surplus),
      );
    await this.sweepSources(deployment);
    const spent = this.spentRunsDirs(deployment);
    await this.sweepEngine(deployment, Math.min(UNUSED_SET_UP_MS, Date.now() - before), spent.length > 0);
    // A job that has begun meanwhile may need one.
    for (const dir of this.spentRunsDirs(deployment).filter((one) => spent.includes(one))) rmdirSync(dir);
  }

  /** Returns the empty folders of runs that were made for jobs on a stranger's code. Each has a volume in Docker. */
  private spentRunsDirs({ name, spec }: Deployment): string[] {
    const empty = Object.keys(spec.agents)
      .flatMap((agent) => this.home.runsDirs(name, agent).slice(1))
      .filter((dir) => !this.store.jobs.get(basename(dir)) && namesIn(dir).length === 0);
    const jobOf = ({ id }: SandboxRow): string | undefined => this.sandboxes.workspaces.noteOf(id)?.now.strangerJob;
    const mounted = empty.length > 0 ? this.store.sandboxes.of(name).map(jobOf) : [];
    return empty.filter((dir) => !mounted.includes(basename(dir)));
  }

  private foldersOf({ id, project, agent }: PastJob): string[] {
    return [
      ...this.store.jobs.runs(id).map(({ run_id }) => this.home.runDirOf({ project, agent }, run_id)),
      this.home.jobDir(id),
    ];
  }

  /** A sandbox goes with the last job that worked in it. */
  private readonly isSpent = ({ id, policy, status }: SandboxRow): boolean =>
    (status === "stopped" || status === "failed") && policy !== "sticky" && !this.store.history.hasJobIn(id);

  private async sweepSandboxes(project: string): Promise<void> {
    // A set-up ends with the daemon that ran it.
    const mayGo = (row: SandboxRow): boolean =>
      this.isSpent(row) || (isForSetUp(row) && row.created_at < this.startedAt);
    for (const row of this.store.sandboxes.of(project)) {
      if (mayGo(row)) await this.logging(() => this.sandboxes.remove(row.id, mayGo));
      else if (row.status === "stopped" && Date.now() - row.updated_at > WHOLE_MS) await this.sandboxes.shrink(row.id);
    }
  }

  /** `jobs` are those that may go, oldest first. Mirrors and set-ups do not count, since they can be made again. */
  private async holdToSize(project: string, limit: string, jobs: PastJob[]): Promise<void> {
    const { home, store } = this;
    const sizeOf = async (dirs: string[]): Promise<number> => {
      let bytes = 0;
      for (const dir of dirs) bytes += await bytesBelow(dir);
      return bytes;
    };
    const stopped = store.sandboxes
      .of(project)
      .filter(({ status, policy }) => status === "stopped" || policy === "sticky");
    for (const { id } of stopped) await this.sandboxes.settle(id, false);
    const all = store.history.past(project, 0, Number.MAX_SAFE_INTEGER).flatMap((job) => this.foldersOf(job));
    let bytes = await sizeOf([...all, ...stopped.map(({ id }) => home.sandboxDir(id))]);
    for (const job of jobs) {
      if (bytes <= bytesOf(limit)) break;
      const sandboxIds = store.jobs.sandboxIds(job.id, true);
      bytes -= await sizeOf(this.foldersOf(job));
      await this.deleteJob(job);
      for (const id of sandboxIds) {
        const size = await bytesBelow(home.sandboxDir(id));
        if (await this.sandboxes.remove(id, this.isSpent)) bytes -= size;
      }
    }
    // Idle checkouts count too, and are the first to go when there is no room for them.
    if (bytes + (await bytesBelow(home.poolsDir(project))) > bytesOf(limit))
      for (const name of namesIn(home.poolsDir(project))) await trimPool(join(home.poolsDir(project), name), 0);
    if (bytes <= bytesOf(limit)) return void this.excesses.delete(project);
    const text = `${project} keeps ${Math.ceil(bytes / MB)} MB, which is past its retention's max_bytes of ${limit}. What is left are sticky workspaces, each trigger's latest job, and changes that were neither published nor fetched`;
    if (!this.excesses.has(project)) this.tell(project, text);
    this.excesses.set(project, text);
  }

  private hasRunningJob(project: string): boolean {
    return this.store.jobs.open().some((job) => job.project === project && job.status === "running");
  }

  /** Docker is left in peace for a project that has no services, set-ups or spent volumes. */
  private async sweepEngine(deployment: Deployment, keptMs: number, hasVolumes: boolean): Promise<void> {
    const { name: project, spec, removed } = deployment;
    const { workspaces } = this.sandboxes;
    const hasSetUps = namesIn(this.home.setUpsDir(project)).length > 0;
    const hasServices = !removed && Object.values(spec.agents).some(({ services }) => services);
    if (!hasSetUps && !hasServices && !hasVolumes) return;
    const usedAt = (dir: string): number | undefined => statSync(dir, { throwIfNoEntry: false })?.mtimeMs;
    await this.sandboxes.tidy(deployment, ({ agent, setUp }) => {
      const rows = this.store.sandboxes.of(project);
      const holders = rows.filter((row) => row.agent === agent && workspaces.noteOf(row.id)?.now.setUp === setUp);
      const isLive = holders.some(({ status, policy }) => status === "running" || policy === "sticky");
      const [own, ofEvents] = [
        workspaces.setUpsOf({ project, agent }, false),
        workspaces.setUpsOf({ project, agent }, true),
      ];
      const at = usedAt(join(own, setUp)) ?? usedAt(join(ofEvents, setUp));
      const use = {
        isWanted: !removed && copiedWorkspaceOf(deployment, agent)?.setup !== undefined,
        unusedMs: at && Date.now() - at,
        isLatest: at === Math.max(...namesIn(own).map((name) => usedAt(join(own, name)) ?? 0)),
        heldBy: isLive ? ("live" as const) : holders.length > 0 ? ("stopped" as const) : undefined,
      };
      const isBusy = this.hasRunningJob(project) || rows.some((row) => row.status === "pending" || isForSetUp(row));
      return needsSetUpImage(use, { isBusy, keptMs });
    });
  }

  private async sweepSources(deployment: Deployment): Promise<void> {
    const { name: project, spec, removed } = deployment;
    const { workspaces } = this.sandboxes;
    // A job that is starting has a mirror and a set-up that nothing names yet.
    if (this.hasRunningJob(project)) return;
    const origins = this.store.sandboxes.of(project).flatMap(({ id }) => {
      const note = workspaces.noteOf(id);
      return [note?.now ?? [], note?.laid?.origin ?? []].flat();
    });
    const current = Object.keys(removed ? {} : spec.agents).flatMap(
      (agent) => copiedWorkspaceOf(deployment, agent) ?? [],
    );
    const needed = new Set([
      ...origins.map(({ mirror }) => mirror),
      ...this.store.runCode.mirrorsInUse(project),
      ...current.map((one) => mirrorNameOf(deployment, one)),
    ]);
    for (const name of namesIn(this.home.sourcesDir(project))) {
      if (needed.has(name)) await workspaces.inMirror(project, name, (mirror) => mirror.tidy());
      else if (Date.now() - statSync(workspaces.mirror(project, name).dir).mtimeMs > WHOLE_MS)
        await removeFolder(workspaces.mirror(project, name).dir);
    }
    for (const name of namesIn(this.home.poolsDir(project)))
      await trimPool(join(this.home.poolsDir(project), name), removed ? 0 : undefined);
    for (const agent of namesIn(this.home.setUpsDir(project))) {
      for (const name of namesIn(join(this.home.setUpsDir(project), agent))) {
        const dir = join(this.home.setUpsDir(project), agent, name);
        if (!origins.some(({ setUp }) => setUp === name) && Date.now() - statSync(dir).mtimeMs > UNUSED_SET_UP_MS)
          await removeFolder(dir);
      }
    }
  }
}
