import type { Activity, Permissions } from "../journal/events.js";
import type { ModelServices, Tokens } from "../meter/index.js";
import type { Environment, Protocol } from "../meter/protocols.js";
import type { Launch } from "../process/runner.js";
import type { SandboxSettings } from "../support/index.js";
import type { McpServers } from "./mcp.js";
import type { AgentRequest, ProviderFailure, Transcript } from "./provider.js";

export type ProviderEvent =
  | { type: "session"; id: string }
  /** The answer so far. The last one stands. */
  | { type: "text"; text: string }
  | { type: "activity"; activity: Activity }
  /** Tokens since the last such event. They count only where the gateway is bypassed. */
  | { type: "usage"; usage: Tokens; model?: string }
  /** Its permissions refused a tool. `needs` is the least level that allows it. */
  | { type: "denied"; what: string; needs: Permissions }
  /** The last answer may have been cut off. The gateway knows, if it saw it. */
  | { type: "doubt" }
  /** With `stop`, the program is ended: it would go on for ever, or without something that the call needs. */
  | { type: "failure"; failure: ProviderFailure; stop?: boolean }
  /** The program's own word that it finished well. It takes back an earlier failure, which the program overcame. */
  | { type: "success" }
  /** This line holds a piece of some text, in which a secret could not be found. It stays out of the raw log. */
  | { type: "piece" }
  /** A line for the raw log, in the place of pieces that the program never prints whole. */
  | { type: "joined"; line: string };

/** What an adapter has to work with in one attempt. */
export interface AttemptSetting {
  env: Environment;
  /** The program's own name or path. */
  command: string;
  mcpServers: McpServers;
  /** The program runs in a container, which confines it. */
  inContainer: boolean;
  /** The folder of the agent's skills. */
  skillsDir?: string;
  /** What the variables in `env` lead to in the end. */
  services: ModelServices;
  /** The protocols whose variables in `env` point at the gateway. */
  metered: Protocol[];
  /** It has no other way to a model than the gateway: no login, and no settings of the user's. */
  gatewayOnly: boolean;
  /** Something other than the program's own settings holds it to the call's permissions. */
  confined: boolean;
  /** Writes a file for the program, and returns its path. It is gone after the attempt, so it may hold secrets. */
  file(name: string, text: string): string;
  /** The same, for a file that the program looks for in a place of its own. */
  fileAt(path: string, text: string): void;
  /** A folder that lasts for as long as the call's session may be continued. */
  sessionDir(): string;
  /** States a fallback. The provider's name is put before it. */
  warn(message: string): void;
}

/** One launch of a program. `args` are those after its subcommand. */
export interface Plan extends Omit<Launch, "command" | "uid"> {
  /** The user's own arguments, where some had to be taken out. */
  configured?: string[];
  /** On the host: the keys, beside its usual ones, that it logs in with for this call. */
  loginKeys?: string[];
  /** Reads a line of standard output. It may throw on one that is no event. */
  read(line: string): ProviderEvent[];
  /** What can be told only when the program has ended. */
  finish?(exitCode: number | undefined): ProviderEvent[];
  /** Returns its own record of a launch that has ended, if that is whole. */
  transcript?(): Transcript | undefined;
}

/** Which protocols bypass the gateway. Settings that name an endpoint can lead any of them there. */
export type OwnWay = false | "its protocols" | "all protocols";

/** A coding-agent program: how to start it, and how to read what it prints. */
export interface Adapter {
  command: string;
  /** Variables that name another command. */
  commandVariables?: string[];
  subcommand?: string;
  /** What to run to get the program. */
  install: string;
  /** The version that the tests run. */
  testedVersion?: string;
  /** Those that it can be pointed at the gateway with. */
  protocols: Protocol[];
  /** Its own ways to log in: variables, and a file below the home. With `ownService` it needs no protocol's key then. */
  login?: {
    variables?: string[];
    file?: string;
    ownService?: boolean;
    /** The hosts of its model and of its login's renewal, where they are always the same. */
    hosts?: string[];
    /** A variable that takes the file's place when it is set, and the command that gives its value. */
    token?: { variable: string; command: string };
  };
  /**
   * On the host: whether the user's own settings choose its service or its login, and so which real keys it must get.
   * `named`: the environment has an endpoint for one of its protocols.
   */
  goesOwnWay?(env: Environment, named: boolean, request: AgentRequest): OwnWay;
  /** It repeats a refused request, and has no setting to stop that. */
  retriesByItself?: boolean;
  /** Its read-only mode is a list of tools, which holds in a container too. Other programs run as another user there. */
  restrictsTools?: boolean;
  continuesSessions?: boolean;
  /** `trace/ignored.ts` has rules for it, and the conformance tests hold it to them. */
  isTraced?: boolean;
  /** It takes `LLM_MODEL` for calls that name no model. */
  takesDefaultModel?: boolean;
  /** Those of `models` that the program is sure not to know. */
  unknownModels?(
    models: string[],
    program: Program,
    warn: (message: string) => void,
    sandbox: SandboxSettings,
  ): Promise<UnknownModel[]>;
  /** Throws a `Refusal` if the call cannot be made. */
  plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan;
}

export interface Program {
  command: string;
  /** Those that the user configured. */
  args?: string[];
}

export interface UnknownModel {
  model: string;
  suggestion?: string;
  known: string[];
  message: string;
}

export class Refusal extends Error {
  constructor(
    readonly code: ProviderFailure["code"],
    message: string,
  ) {
    super(message);
  }
}
