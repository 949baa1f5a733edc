// What the daemon and a supervisor say to each other, as HTTP/2 over one stream:
//
//   GET    /boot                  a `boot` header, which differs each time that a supervisor starts
//   PUT    /commands/ID           start a `Command`; asking again changes nothing
//   GET    /commands/ID?from=N    its `Frame`s from the Nth on, one a line, until it has ended
//   POST   /commands/ID/input     give it more standard input; an empty body ends that
//   POST   /commands/ID/kill      end it and all that it started; `?grace=MS` is its time between SIGTERM and SIGKILL
//   DELETE /commands/ID           forget it
//   POST   /runs/ID               pass `{control}` on to a run's engine, and answer with a `ControlReply`
//
// A second session runs the other way, and carries the sandbox's model requests to the gateway, and:
//
//   POST   /daemon/ROUTE          a request of a run to the daemon itself, answered in `DaemonLine`s
//   POST   /llm                   one completion
//   POST   /spent                 a `Spent` that bypassed the gateway, or `{}`; the answer is `{park}` if a cap is reached
//   POST   /tunnel/HOST:PORT      a connection to an allowed host, both ways

export interface Command {
  /** Run by a login shell, unless `argv` is given. */
  script?: string;
  argv?: string[];
  stdin?: string;
  /** Its standard input stays open for more. */
  interactive?: boolean;
  /** It runs on a terminal of this size. */
  terminal?: { rows: number; columns: number };
  /** Its output is for a script, so the daemon masks what it keeps of it. */
  unmasked?: boolean;
  /** It is killed and forgotten as soon as nobody follows it any more. */
  tethered?: boolean;
  cwd?: string;
  env: Record<string, string>;
  timeoutMs?: number;
  /** Written before it starts, by absolute path: the host itself never writes where a guest can. */
  files: Record<string, string>;
}

export interface CommandEnd {
  exitCode: number;
  signal?: string;
  timedOut?: boolean;
  /** Why it could not be started. */
  startError?: string;
  /** It printed more than is kept. */
  overflowed?: boolean;
  /** While it ran, the kernel killed a process to keep the sandbox within its memory. */
  outOfMemory?: boolean;
  /** It was ended because the sandbox is stopping. */
  shutDown?: boolean;
}

export type Frame = { stream: "stdout" | "stderr"; text: string } | { runId: string } | { end: CommandEnd };

export interface ControlReply {
  live: boolean;
  /** Why the engine refused. */
  error?: string;
}

export const SUPERVISOR_SOCKET = "supervisor.sock";

/** The variables by which a driver sets a supervisor up. */
export const SUPERVISOR_ENV = {
  /** Its own folder, for its socket and its commands' output. */
  controlDir: "AGENT_COMPOSE_CONTROL_DIR",
  /** `uid:gid` of the daemon, when the guest's files would not otherwise be the daemon's. */
  owner: "AGENT_COMPOSE_OWNER",
  /** Set where the sandbox reaches listed hosts through the daemon. */
  egressProxy: "AGENT_COMPOSE_EGRESS_PROXY",
  /** The user's login files, as a JSON object: where each is, by its path below `HOME`. */
  logins: "AGENT_COMPOSE_LOGINS",
  /** A folder that outlives the container, for the parts of `HOME` that must. */
  durableHome: "AGENT_COMPOSE_DURABLE_HOME",
  /** This folder has the guest image's Node and provider programs, for an image that lacks some of them. */
  programsDir: "AGENT_COMPOSE_PROGRAMS_DIR",
  /** The names of its services, with commas between them. */
  services: "AGENT_COMPOSE_SERVICES",
  /** A JSON list of the folders that the image declares as volumes, and that nothing else is mounted on. */
  imageVolumes: "AGENT_COMPOSE_IMAGE_VOLUMES",
  /** Where to link the SDK, so that it resolves from every folder below that one's parent. */
  modulesDir: "AGENT_COMPOSE_MODULES_DIR",
} as const;
