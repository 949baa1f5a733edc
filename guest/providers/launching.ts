import { chownSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PROTOCOLS, servicesIn } from "../meter/index.js";
import type { Environment } from "../meter/protocols.js";
import type { Launch } from "../process/runner.js";
import { sha256 } from "../support/hash.js";
import type { SandboxSettings } from "../support/index.js";
import { DAEMON_KEYS, SECRET_LIST_VARIABLES, withheldKeys } from "../support/index.js";
import { nameMatches } from "../support/secrets.js";
import type { Adapter, AttemptSetting, Plan } from "./adapter.js";
import { wrapped } from "./adapters/wrapper.js";
import { readMcpServers } from "./mcp.js";
import type { Metering } from "./metering.js";
import type { AgentRequest } from "./provider.js";
import { type Reader, readerOf } from "./reader-user.js";
import { commandOf, credentialVariablesOf, isPassedThrough, protocolVariablesOf } from "./registry.js";
import { unset } from "./variables.js";

/** What `passEnv` never holds back. */
const BASIC_VARIABLES = [
  "PATH",
  "HOME",
  "USER",
  "LANG",
  "TERM",
  "TMPDIR",
  "*_PROXY",
  "LLM_API_PROTOCOL",
  "AGENT_COMPOSE_*",
];

/** Makes ready for one launch of a program, and clears up after it. */
export class Launching {
  readonly warnings = new Set<string>();
  private readonly adapterEnv: Environment;
  private readonly reader?: Reader;
  private readonly sessionDir: string;
  private scratch?: string;
  private readonly placed: string[] = [];

  constructor(
    private readonly adapter: Adapter,
    private readonly request: AgentRequest,
    private readonly metering: Metering,
    private readonly sandbox: SandboxSettings,
    /** The variables that lead through the gateway. */
    gatewayEnv: Environment,
  ) {
    this.sessionDir = join(
      homedir(),
      ".cache/agent-compose/sessions",
      sha256(request.sessionKey ?? request.dir).slice(0, 24),
    );
    // A login file is its owner's alone, and another user could not read it.
    const usesLoginFile =
      isPassedThrough(request.provider, sandbox) &&
      adapter.login?.file &&
      existsSync(join(homedir(), adapter.login.file));
    if (sandbox.isContainer && request.permissions === "read-only" && !adapter.restrictsTools && !usesLoginFile)
      this.reader = readerOf(request.cwd);
    this.adapterEnv = {
      ...process.env,
      ...this.othersKeys(),
      ...this.withheld(),
      ...gatewayEnv,
      ...(this.isPassedThrough && this.realCredentials()),
      // With these, a recheck could reach a model, and be paid for.
      ...(request.recheck && unset([...(adapter.login?.variables ?? []), "COPILOT_PROVIDER_BASE_URL"])),
      ...this.reader?.env,
    };
  }

  get home(): string | undefined {
    return this.adapterEnv.HOME;
  }

  private get isPassedThrough(): boolean {
    return !this.request.recheck && isPassedThrough(this.request.provider, this.sandbox);
  }

  plan(): { plan: Plan; launch: Launch } {
    const { adapter, request, reader, adapterEnv } = this;
    const plan = adapter.plan(request, this.attemptSetting());
    const configured = plan.configured ?? request.program?.args ?? [];
    const { subcommand } = adapter;
    const launch: Launch = {
      command: commandOf(adapter, request.program, process.env),
      args: [
        ...configured,
        ...(subcommand && !configured.includes(subcommand) ? [subcommand] : []),
        ...plan.args,
        ...(request.program?.laterArgs ?? []),
      ],
      // Some programs go by PWD rather than by their working folder.
      env: { ...adapterEnv, ...this.loginKeys(plan), PWD: request.cwd, ...plan.env },
      stdin: plan.stdin,
      uid: reader?.uid,
    };
    return { plan: request.program?.isWrapper ? wrapped(plan, request) : plan, launch };
  }

  close({ keepSession }: { keepSession: boolean }): void {
    const made = [...this.placed, ...(this.scratch ? [this.scratch] : []), ...(keepSession ? [] : [this.sessionDir])];
    for (const dir of made) rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  }

  private attemptSetting(): AttemptSetting {
    const { services, protocols } = this.metering;
    const { isContainer = false, skillsDir, gatewayUrl } = this.sandbox;
    const passedThrough = this.isPassedThrough;
    return {
      env: this.adapterEnv,
      command: commandOf(this.adapter, this.request.program, process.env),
      services: passedThrough ? servicesIn(this.adapterEnv) : services,
      metered: protocols,
      inContainer: isContainer,
      skillsDir,
      gatewayOnly: gatewayUrl !== undefined && !passedThrough,
      mcpServers: readMcpServers(this.request.mcpFile),
      confined: this.reader !== undefined,
      file: (name, text) => {
        this.scratch ??= this.owned(mkdtempSync(join(tmpdir(), "agent-compose-call-")));
        writeFileSync(join(this.scratch, name), text);
        return this.owned(join(this.scratch, name));
      },
      fileAt: (path, text) => {
        const made = mkdirSync(dirname(path), { recursive: true });
        if (made) this.owned(made);
        this.placed.push(path);
        writeFileSync(path, text, { mode: 0o600, flag: "wx" });
        this.owned(path);
      },
      sessionDir: () => {
        mkdirSync(this.sessionDir, { recursive: true, mode: 0o700 });
        return this.sessionDir;
      },
      warn: (message) => this.warnings.add(`${this.request.provider} ${message}`),
    };
  }

  private owned(path: string): string {
    if (this.reader) chownSync(path, this.reader.uid, this.reader.uid);
    return path;
  }

  /** A program keeps only the keys that it may log in with, and those that the user has named. */
  private othersKeys(): Environment {
    const { passEnv = [], allowEnv = [] } = this.request;
    const own = [
      ...protocolVariablesOf(this.adapter),
      ...credentialVariablesOf(this.adapter),
      // A pattern there narrows the environment, and is no decision about a key.
      ...passEnv.filter((name) => !name.includes("*")),
    ];
    if (!this.sandbox.gatewayUrl) return withheldKeys([...own, ...allowEnv]);
    return unset(DAEMON_KEYS.filter((name) => !own.includes(name)));
  }

  private loginKeys({ loginKeys = [] }: Plan): Environment {
    const wanted = this.sandbox.gatewayUrl || this.request.recheck ? [] : loginKeys;
    // One that leads to the gateway stays a placeholder.
    const metered = this.metering.protocols.flatMap((protocol) => PROTOCOLS[protocol].keys);
    return Object.fromEntries(
      wanted.filter((name) => !metered.includes(name)).map((name) => [name, process.env[name]]),
    );
  }

  private withheld(): Environment {
    const { passEnv, allowEnv = [] } = this.request;
    if (!passEnv) return {};
    const passed = [
      ...passEnv,
      ...allowEnv,
      ...BASIC_VARIABLES,
      ...protocolVariablesOf(this.adapter),
      ...credentialVariablesOf(this.adapter),
    ];
    return unset([...SECRET_LIST_VARIABLES, ...Object.keys(process.env).filter((name) => !nameMatches(name, passed))]);
  }

  /** A provider that logs in by itself gets the real variables, in the place of those that point at the gateway. */
  private realCredentials(): Environment {
    const real = this.sandbox.passedCredentials ?? {};
    const own = credentialVariablesOf(this.adapter).map((name) => [name, real[name]]);
    return { ...unset(protocolVariablesOf(this.adapter)), ...Object.fromEntries(own) };
  }
}
