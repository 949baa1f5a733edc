import { Duplex, PassThrough } from "node:stream";
import type Docker from "dockerode";
import { SUPERVISOR_ENV, SUPERVISOR_SOCKET } from "../../../guest/supervisor/index.js";
import { clip, isInside, oneLine, sandboxVariables, sha256 } from "../../../guest/support/index.js";
import type { SandboxAccess } from "../../compose/exposure.js";
import { bytesOf } from "../../compose/fields.js";
import type { Home } from "../../support/home.js";
import { SOURCE_LINK } from "../../workspaces/origin.js";
import type { Driver, GuestPaths, Instance, Loss, SandboxSpec, SetUpName } from "../driver.js";
import { accessEnv, guestEnv } from "../guest-env.js";
import { type DockerEngine, dockerMessage } from "./engine.js";
import { GUEST_PROGRAMS_DIR, type GuestPrograms } from "./guest-programs.js";
import { logOf } from "./helper-container.js";
import { LABEL } from "./labels.js";
import { cutOffLinkLocal } from "./link-local.js";
import { ServiceContainers } from "./service-containers.js";
import { DockerSetUpImages } from "./set-up-images.js";
import { SharedFiles } from "./shared-files.js";

const PATHS: GuestPaths = {
  workspace: "/workspace",
  stateRoot: "/data/state",
  runtimeRoot: "/data/runtime",
  runs: "/data/state/workflows/runs",
  guest: "/opt/agent-compose",
  source: `/${SOURCE_LINK}`,
  setUps: "/opt/agent-compose-set-ups",
};
const DURABLE_HOME = "/data/home";
const SKILLS_DIR = "/opt/agent-compose-skills";
const CONTROL_DIR = "/run/agent-compose";
const SOCKETS_DIR = "/run/agent-compose-engines";
const LOGINS_DIR = "/run/agent-compose-logins";
// Threads count too, and one agent has dozens.
const MAX_PROCESSES = 16_384;
const STOP_WAIT_S = 10;

const isCutOff = ({ network, linkLocal }: SandboxAccess): boolean => network === "open" && !linkLocal;

export class DockerDriver implements Driver {
  readonly setUpImages: DockerSetUpImages;
  private readonly homeId: string;
  private readonly files: SharedFiles;
  private readonly services: ServiceContainers;

  constructor(
    private readonly engine: DockerEngine,
    private readonly home: Home,
    private readonly guestPrograms: GuestPrograms,
  ) {
    this.homeId = sha256(home.path).slice(0, 8);
    this.files = new SharedFiles(engine, home);
    this.services = new ServiceContainers(engine);
    this.setUpImages = new DockerSetUpImages(engine, this.homeId, (id) => this.nameOf(id));
  }

  guestPaths(): GuestPaths {
    return PATHS;
  }

  async fingerprint(spec: SandboxSpec): Promise<string> {
    const images = [spec.image, ...Object.values(spec.services).map(({ image }) => image)];
    const ids = await Promise.all(images.map((name) => this.imageIdOf(name)));
    return sha256(JSON.stringify([ids, await this.optionsOf(spec), spec.services]));
  }

  async imageIdOf(name: string): Promise<string> {
    return (await this.engine.deployedImage(name)).Id;
  }

  async create(spec: SandboxSpec, fingerprint: string): Promise<void> {
    const options = await this.optionsOf(spec);
    const Labels = { ...this.labelsOf(spec), [LABEL.sandbox]: spec.id, [LABEL.fingerprint]: fingerprint };
    await this.engine.ask((docker) => docker.createContainer({ ...options, Labels, name: this.nameOf(spec.id) }));
  }

  async start(spec: SandboxSpec, signal?: AbortSignal): Promise<void> {
    const container = this.nameOf(spec.id);
    if (isCutOff(spec.access)) await cutOffLinkLocal(this.engine, container);
    await this.engine.ask((docker) => docker.getContainer(container).start());
    if (Object.keys(spec.services).length === 0) return;
    await this.services.removeOf(container); // A crash may have left those of its last start.
    await this.services.start(
      { container, labels: this.labelsOf(spec), limits: await this.limitsOf(spec) },
      spec.services,
      signal,
    );
  }

  async hasServicesRunning({ id, services }: SandboxSpec): Promise<boolean> {
    const names = Object.keys(services);
    return names.length === 0 || this.services.areRunning(this.nameOf(id), names);
  }

  async stop(sandboxId: string): Promise<void> {
    await this.engine.tolerant((docker) => docker.getContainer(this.nameOf(sandboxId)).stop({ t: STOP_WAIT_S }));
    await this.services.removeOf(this.nameOf(sandboxId));
  }

  async remove(sandboxId: string): Promise<void> {
    const info = await this.inspect(sandboxId);
    await this.stop(sandboxId);
    if (!info) return;
    await this.reclaim(info);
    await this.engine.tolerant((docker) => docker.getContainer(info.Id).remove({ force: true, v: true }));
  }

  async list(project: string): Promise<Instance[]> {
    const containers = await this.engine.ask((docker) =>
      docker.listContainers({ all: true, filters: this.filterFor(project) }),
    );
    return containers.flatMap(({ Labels, State }) => {
      const [sandboxId, fingerprint = ""] = [Labels[LABEL.sandbox], Labels[LABEL.fingerprint]];
      return sandboxId ? { sandboxId, fingerprint, running: State === "running" } : [];
    });
  }

  /** The channel is one long-lived exec. It needs no port and no shared socket, so it works with no network, and across a VM. */
  connect(sandboxId: string): Promise<Duplex> {
    return this.engine.ask(async (docker) => {
      const container = docker.getContainer(this.nameOf(sandboxId));
      const { Path: node } = await container.inspect();
      const Cmd = [node, `${PATHS.guest}/bridge.js`, `${CONTROL_DIR}/${SUPERVISOR_SOCKET}`];
      const exec = await container.exec({ Cmd, AttachStdin: true, AttachStdout: true, AttachStderr: true });
      const socket = await exec.start({ hijack: true, stdin: true });
      const wire = new Duplex({
        read() {},
        write: (data, _encoding, done) => void socket.write(data, done),
        destroy(error, done) {
          socket.destroy();
          done(error);
        },
      });
      const stdout = new PassThrough().on("data", (data) => wire.push(data));
      docker.modem.demuxStream(socket, stdout, new PassThrough().resume());
      for (const event of ["error", "end", "close"]) socket.on(event, () => wire.destroy());
      return wire;
    });
  }

  async explainLoss(sandboxId: string): Promise<Loss> {
    const container = (docker: Docker): Docker.Container => docker.getContainer(this.nameOf(sandboxId));
    try {
      // The channel breaks a moment before Docker notes that the container has ended.
      await this.engine
        .ask((docker) => container(docker).wait({ abortSignal: AbortSignal.timeout(2000) }))
        .catch(() => undefined);
      const info = await this.inspect(sandboxId);
      if (!info) return { why: "its container was removed" };
      if (info.State.Running) return { why: "the connection to its container broke" };
      if (info.State.OOMKilled) return { why: "it ran out of memory", outOfMemory: true };
      const said = clip(oneLine(await logOf(this.engine, info.Id, 10)), 500);
      const hint = info.State.ExitCode === 127 ? '. If its image has changed, run "agent-compose up"' : "";
      return { why: `its container exited with code ${info.State.ExitCode}${said && `: ${said}`}${hint}` };
    } catch (error) {
      return { why: dockerMessage(error) };
    }
  }

  async tidy(project: string, isNeeded: (name: SetUpName) => boolean): Promise<void> {
    const { label } = this.filterFor(project);
    await this.services.removeStrays(label);
    await this.setUpImages.removeUnneeded(label, isNeeded);
    await this.clear(project);
  }

  async clear(project: string): Promise<void> {
    const { Volumes } = await this.engine.ask((docker) => docker.listVolumes({ filters: this.filterFor(project) }));
    for (const { Name } of Volumes ?? []) await this.engine.removeUnused((docker) => docker.getVolume(Name).remove());
  }

  private async optionsOf(spec: SandboxSpec): Promise<Docker.ContainerCreateOptions> {
    const { dirs, resources, access, guestNeed, setUp } = spec;
    const targets = [...Object.values(PATHS), "/data", ...spec.mounts.map(({ target }) => target)];
    const imageVolumes = Object.keys((await this.engine.deployedImage(spec.image)).Config.Volumes ?? {}).filter(
      (path) => !targets.some((target) => isInside(target, path)),
    );
    const serviceNames = Object.keys(spec.services);
    const loginPath = ({ inode }: { inode: number }): string => `${LOGINS_DIR}/${inode}`;
    const owner = await this.files.ownerOf({ Image: spec.image, Labels: this.labelsOf(spec) });
    const env = {
      ...guestEnv(spec.id, PATHS),
      ...accessEnv(access, loginPath),
      HOME: "/root",
      ...sandboxVariables({ isContainer: true, socketsDir: SOCKETS_DIR, skillsDir: dirs.skills && SKILLS_DIR }),
      [SUPERVISOR_ENV.controlDir]: CONTROL_DIR,
      [SUPERVISOR_ENV.durableHome]: DURABLE_HOME,
      [SUPERVISOR_ENV.modulesDir]: "/node_modules",
      ...(guestNeed && { [SUPERVISOR_ENV.programsDir]: GUEST_PROGRAMS_DIR }),
      ...(serviceNames.length > 0 && { [SUPERVISOR_ENV.services]: serviceNames.join(",") }),
      ...(imageVolumes.length > 0 && { [SUPERVISOR_ENV.imageVolumes]: JSON.stringify(imageVolumes) }),
      ...(owner && { [SUPERVISOR_ENV.owner]: owner }),
      // The workspace is the daemon's and the guest is root, which git would take for a trap.
      ...(process.getuid?.() !== 0 && {
        GIT_CONFIG_COUNT: "1",
        GIT_CONFIG_KEY_0: "safe.directory",
        GIT_CONFIG_VALUE_0: "*",
      }),
    };
    const bind = (Source: string, Target: string, ReadOnly: boolean = false): Docker.MountSettings => ({
      Type: "bind",
      Source,
      Target,
      ReadOnly,
    });
    // A volume, since a socket on a shared folder does not work where Docker runs in a VM.
    const engineSockets = {
      Type: "volume",
      Source: `agent-compose-${this.homeId}-${sha256(dirs.runs).slice(0, 12)}`,
      Target: SOCKETS_DIR,
      VolumeOptions: { Labels: this.labelsOf(spec) },
    } as Docker.MountSettings;
    const Memory = resources?.memory ? bytesOf(resources.memory) : undefined;
    return {
      Image: setUp ? this.setUpImages.nameOf({ ...spec, setUp }) : spec.image,
      Entrypoint: [guestNeed === "node" ? `${GUEST_PROGRAMS_DIR}/node` : "node", `${PATHS.guest}/supervisor.js`],
      Cmd: [],
      User: "0:0",
      WorkingDir: PATHS.workspace,
      Env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
      StopSignal: "SIGTERM",
      Healthcheck: { Test: ["NONE"] },
      HostConfig: {
        Init: true,
        ...(access.network !== "open" && { NetworkMode: "none" }),
        ...(await this.limitsOf(spec)),
        NanoCpus: resources?.cpus && Math.round(resources.cpus * 1e9),
        Memory,
        MemorySwap: Memory,
        ExtraHosts: serviceNames.map((name) => `${name}:127.0.0.1`),
        Mounts: [
          bind(dirs.guest, PATHS.guest, true),
          ...(guestNeed ? [(await this.guestPrograms.ensure()).mount] : []),
          ...access.logins.map((login) => bind(login.source, loginPath(login))),
          ...(spec.mounts.some(({ target }) => target === PATHS.workspace)
            ? []
            : [bind(dirs.workspace, PATHS.workspace)]),
          ...(dirs.source ? [bind(dirs.source, PATHS.source, true)] : []),
          ...(dirs.setUps ? [bind(dirs.setUps, PATHS.setUps, true)] : []),
          bind(dirs.data, "/data"),
          bind(dirs.home, DURABLE_HOME),
          bind(dirs.runs, PATHS.runs),
          engineSockets,
          ...(dirs.skills ? [bind(dirs.skills, SKILLS_DIR, true)] : []),
          ...spec.mounts.map(({ type, source, target, readOnly }) => ({
            ...bind(source, target, readOnly),
            Type: type,
          })),
        ],
      },
    };
  }

  /** These hold for a sandbox, and for each of its services. */
  private async limitsOf({ access }: SandboxSpec): Promise<Docker.HostConfig> {
    return {
      ...(await this.files.hostConfig()),
      // A device node in a shared folder would be a real device on the host. Raw packets need follow no route.
      CapDrop: isCutOff(access) ? ["MKNOD", "NET_RAW"] : ["MKNOD"],
      PidsLimit: MAX_PROCESSES,
    };
  }

  private reclaim({ Image, HostConfig, Config }: Docker.ContainerInspectInfo): Promise<void> {
    const ours = [PATHS.workspace, "/data", DURABLE_HOME, PATHS.runs];
    const Mounts = (HostConfig.Mounts ?? []).filter(
      ({ Source, Target }) => ours.includes(Target) && isInside(this.home.path, Source),
    );
    const Labels = { [LABEL.home]: this.home.path, [LABEL.project]: Config.Labels[LABEL.project] ?? "" };
    return this.files.reclaim({ Image, Labels, Mounts });
  }

  private inspect(sandboxId: string): Promise<Docker.ContainerInspectInfo | undefined> {
    return this.engine.tolerant((docker) => docker.getContainer(this.nameOf(sandboxId)).inspect());
  }

  private nameOf(sandboxId: string): string {
    return `agent-compose-${this.homeId}-${sandboxId.slice(0, 12)}`;
  }

  private labelsOf({ project, agent }: SandboxSpec): Record<string, string> {
    return { [LABEL.home]: this.home.path, [LABEL.project]: project, [LABEL.agent]: agent };
  }

  private filterFor(project: string): { label: string[] } {
    return { label: [`${LABEL.home}=${this.home.path}`, `${LABEL.project}=${project}`] };
  }
}
