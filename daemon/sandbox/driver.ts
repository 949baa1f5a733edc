import type { Duplex } from "node:stream";
import { UserError } from "../../guest/support/index.js";
import type { GuestNeed } from "../compose/deployment.js";
import type { SandboxAccess } from "../compose/exposure.js";
import type { AgentSpec } from "../compose/schema.js";
import type { ServiceSpec } from "../compose/services.js";

/** A sandbox's folders on the host. They outlive its container. */
export interface SandboxDirs {
  workspace: string;
  home: string;
  data: string;
  /** This is shared by all sandboxes of the agent. */
  runs: string;
  /** The guest bundle. */
  guest: string;
  /** The mirror of its workspace's source, and the folder of its agent's set-ups. It can only read them. */
  source?: string;
  setUps?: string;
  /** The agent's skills, if it has any. */
  skills?: string;
}

/** One of an agent's `volumes`. `source` is a path on the host, or a volume's name in Docker. */
export interface Mount {
  type: "bind" | "volume";
  source: string;
  target: string;
  readOnly: boolean;
}

/** Why a sandbox is no longer running, as far as can be told. */
export interface Loss {
  why: string;
  outOfMemory?: boolean;
}

/** What holds the sandboxes does not answer. It may be restarting, so nothing is known about them. */
export class DriverUnavailable extends UserError {}

export interface SandboxSpec {
  id: string;
  project: string;
  agent: string;
  image: string;
  /** It starts from the image that this set-up made of `image`, which has to be there. */
  setUp?: string;
  guestNeed?: GuestNeed;
  access: SandboxAccess;
  resources: AgentSpec["resources"];
  mounts: Mount[];
  services: Record<string, ServiceSpec>;
  dirs: SandboxDirs;
}

/** The same folders, as the guest sees them. */
export interface GuestPaths {
  workspace: string;
  stateRoot: string;
  runtimeRoot: string;
  runs: string;
  guest: string;
  source: string;
  setUps: string;
}

/** A container, or what stands in for one. */
export interface Instance {
  sandboxId: string;
  fingerprint: string;
  running: boolean;
}

export interface SetUpName {
  project: string;
  agent: string;
  setUp: string;
}

/** These keep what set-ups made outside the checkout. */
export interface SetUpImages {
  has(name: SetUpName): Promise<boolean>;
  /** Makes one of a sandbox that is stopped, and not yet removed. */
  make(name: SetUpName, sandboxId: string): Promise<void>;
}

export interface Driver {
  /** This is absent where sandboxes have no files of their own beside their folders. */
  readonly setUpImages?: SetUpImages;
  guestPaths(dirs: SandboxDirs): GuestPaths;
  /** The result changes when an instance made from `spec` would be different, so that a running one has to be replaced. */
  fingerprint(spec: SandboxSpec): Promise<string>;
  /** The result changes with what is installed in such a sandbox. */
  imageIdOf(image: string): Promise<string>;
  create(spec: SandboxSpec, fingerprint: string): Promise<void>;
  /** Starts it with fresh services, and resolves when they are healthy. After a failure, the caller removes it. */
  start(spec: SandboxSpec, signal?: AbortSignal): Promise<void>;
  hasServicesRunning(spec: SandboxSpec): Promise<boolean>;
  /** Ends all that runs in it, and removes its services. This and `remove` succeed if it is gone already. */
  stop(sandboxId: string): Promise<void>;
  /** The sandbox's folders stay, and afterwards all that is in them is the daemon's. */
  remove(sandboxId: string): Promise<void>;
  /** This asks the instances themselves, and not the store. */
  list(project: string): Promise<Instance[]>;
  /** Opens a stream to the supervisor's socket. */
  connect(sandboxId: string): Promise<Duplex>;
  explainLoss(sandboxId: string): Promise<Loss>;
  /** Removes the services that have lost their sandbox, and the set-ups' images that are not needed. */
  tidy(project: string, isNeeded: (name: SetUpName) => boolean): Promise<void>;
  /** Removes what a project's sandboxes shared. */
  clear(project: string): Promise<void>;
}
