import { spawn } from "node:child_process";
import {
  closeSync,
  existsSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { anyRunningIn, groupsUnder, signalGroups } from "../../../guest/process/index.js";
import { SUPERVISOR_ENV, SUPERVISOR_SOCKET } from "../../../guest/supervisor/index.js";
import { accepts, connectTo, sandboxVariables, sha256 } from "../../../guest/support/index.js";
import type { Home } from "../../support/home.js";
import { SOURCE_LINK } from "../../workspaces/origin.js";
import type { Driver, GuestPaths, Instance, Loss, SandboxDirs, SandboxSpec } from "../driver.js";
import { accessEnv, guestEnv } from "../guest-env.js";

const RECORD_FILE = "local.json";
const START_WAIT_MS = 30_000;
const STOP_WAIT_MS = 10_000;
const INHERITED = ["PATH", "LANG", "LC_ALL", "TZ", "TMPDIR", "USER", "LOGNAME", "SHELL"];

/** What stands in for a container and its labels. */
interface LocalRecord {
  spec: SandboxSpec;
  fingerprint: string;
  pid?: number;
}

/** Runs the supervisor as a plain process of the daemon's user. It isolates nothing. */
export class LocalDriver implements Driver {
  constructor(private readonly home: Home) {}

  guestPaths({ workspace, data, runs, guest, setUps = "" }: SandboxDirs): GuestPaths {
    return {
      // A link may lead to it, and programs know a folder by its real path.
      workspace: lstatSync(workspace, { throwIfNoEntry: false })?.isSymbolicLink()
        ? readlinkSync(workspace)
        : workspace,
      source: join(dirname(workspace), SOURCE_LINK),
      setUps,
      stateRoot: join(data, "state"),
      runtimeRoot: join(data, "runtime"),
      runs,
      guest,
    };
  }

  async fingerprint(spec: SandboxSpec): Promise<string> {
    return sha256(
      JSON.stringify(this.envOf({ ...spec, dirs: { ...spec.dirs, workspace: "" } })) +
        spec.dirs.guest +
        JSON.stringify([spec.dirs.source, spec.mounts]),
    );
  }

  async imageIdOf(): Promise<string> {
    return `local ${process.version}`;
  }

  async create(spec: SandboxSpec, fingerprint: string): Promise<void> {
    this.save({ spec, fingerprint });
  }

  async start({ id: sandboxId }: SandboxSpec): Promise<void> {
    const record = this.read(this.home.sandboxDir(sandboxId));
    if (!record) throw new Error("it was removed");
    const { spec } = record;
    const log = openSync(this.pathIn(sandboxId, "supervisor.log"), "w");
    const child = spawn(process.execPath, [join(spec.dirs.guest, "supervisor.js")], {
      cwd: spec.dirs.workspace,
      env: this.envOf(spec),
      detached: true,
      stdio: ["ignore", log, log],
    });
    child.on("error", () => child.kill()).unref();
    closeSync(log);
    this.save({ ...record, pid: child.pid });
    for (const deadline = Date.now() + START_WAIT_MS; !(await accepts(this.socketOf(sandboxId))); await sleep(10)) {
      if (child.exitCode !== null || Date.now() > deadline) throw new Error((await this.explainLoss(sandboxId)).why);
    }
  }

  async hasServicesRunning(): Promise<boolean> {
    return true; // `up` refuses an agent that has any.
  }

  async stop(sandboxId: string): Promise<void> {
    const pid = this.read(this.home.sandboxDir(sandboxId))?.pid;
    // Only the socket proves that the pid is still the supervisor's.
    if (!pid || !(await accepts(this.socketOf(sandboxId)))) return;
    const groups = groupsUnder([pid]);
    signalGroups([pid], "SIGTERM");
    const deadline = Date.now() + STOP_WAIT_MS;
    while ((await accepts(this.socketOf(sandboxId))) && Date.now() < deadline) await sleep(10);
    // Its watcher kills what commands left in the background, and needs a moment for that.
    const watcherDeadline = Date.now() + 1000;
    while (anyRunningIn(groups) && Date.now() < watcherDeadline) await sleep(10);
    signalGroups(groups, "SIGKILL");
  }

  async remove(sandboxId: string): Promise<void> {
    await this.stop(sandboxId);
    for (const name of [RECORD_FILE, "control"]) rmSync(this.pathIn(sandboxId, name), { recursive: true, force: true });
  }

  list(project: string): Promise<Instance[]> {
    const names = existsSync(this.home.sandboxes) ? readdirSync(this.home.sandboxes) : [];
    const records = names.flatMap((name) => this.read(join(this.home.sandboxes, name)) ?? []);
    return Promise.all(
      records
        .filter(({ spec }) => spec.project === project)
        .map(async ({ spec, fingerprint }) => ({
          sandboxId: spec.id,
          fingerprint,
          running: await accepts(this.socketOf(spec.id)),
        })),
    );
  }

  connect(sandboxId: string): Promise<Duplex> {
    return connectTo(this.socketOf(sandboxId));
  }

  async explainLoss(sandboxId: string): Promise<Loss> {
    return { why: `its supervisor has ended (see ${this.pathIn(sandboxId, "supervisor.log")})` };
  }

  async tidy(): Promise<void> {
    // Nothing outlives a local sandbox's folder.
  }

  async clear(): Promise<void> {
    // Local sandboxes share nothing but the agent's runs, which stay.
  }

  private envOf({ id, dirs, access }: SandboxSpec): NodeJS.ProcessEnv {
    return {
      ...Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])),
      ...guestEnv(id, this.guestPaths(dirs)),
      ...accessEnv(access, ({ source }) => source),
      HOME: dirs.home,
      ...sandboxVariables({ skillsDir: dirs.skills }),
      [SUPERVISOR_ENV.controlDir]: this.pathIn(id, "control"),
      [SUPERVISOR_ENV.modulesDir]: this.pathIn(id, "node_modules"),
    };
  }

  private pathIn(sandboxId: string, ...names: string[]): string {
    return join(this.home.sandboxDir(sandboxId), ...names);
  }

  private socketOf(sandboxId: string): string {
    return this.pathIn(sandboxId, "control", SUPERVISOR_SOCKET);
  }

  private save(record: LocalRecord): void {
    // Whole or not at all: a torn record would break the listing of every project.
    const path = this.pathIn(record.spec.id, RECORD_FILE);
    writeFileSync(`${path}.partial`, JSON.stringify(record));
    renameSync(`${path}.partial`, path);
  }

  private read(dir: string): LocalRecord | undefined {
    const path = join(dir, RECORD_FILE);
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  }
}
