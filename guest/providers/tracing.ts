// Traces one launch, or rechecks it. The code for that, in `trace/`, is loaded only when the program asks a model.

import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { type Forwarding, type ModelRequest, type Protocol, refusal, type WholeReply } from "../meter/index.js";
import { clip, messageOf, type SandboxSettings, type Secrets } from "../support/index.js";
import type { Adapter } from "./adapter.js";
import { foldersDownTo } from "./adapters/repository.js";
import type { AgentRequest, Attempt, PackedTrace, Transcript } from "./provider.js";
import type { Recording } from "./trace/recording.js";
import type { Replay } from "./trace/replay.js";
import type { Places } from "./trace/trace.js";
import type { Reenactment } from "./trace/transcript.js";

export class Tracing {
  /** The program's home, once that is known. */
  home = homedir();
  private readonly stopping = new AbortController();
  private recording?: Promise<Recording>;
  private replay?: Promise<Replay | Reenactment>;
  private protocol?: Protocol;

  constructor(
    private readonly adapter: Adapter,
    private readonly request: AgentRequest,
  ) {}

  /** This aborts at a recheck's first difference, which is its reason. */
  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  /** What the gateway is to do for this launch. */
  get hooks(): Pick<Forwarding, "copy" | "replay"> {
    const { recheck, keepsTrace } = this.request;
    if (recheck) return { replay: (asked) => this.answer(asked, recheck) };
    if (!keepsTrace || !this.adapter.isTraced) return {};
    return { copy: async (asked) => (await this.record(asked.protocol)).copy(asked) };
  }

  /** Adds to an attempt its trace, or what its recheck found. */
  async judge(attempt: Attempt, activities: string[], secrets: Secrets, sandbox: SandboxSettings): Promise<Attempt> {
    const { recheck, keepsTrace, provider } = this.request;
    const difference = recheck && (await this.differenceIn(attempt));
    if (difference) return { ...attempt, difference };
    if (!keepsTrace || attempt.failure) return attempt;
    if (!this.adapter.isTraced) return { ...attempt, whyNoTrace: `${provider} cannot be traced` };
    const made = (await this.recording)?.finish(activities, secrets, sandbox);
    if (!made || !this.protocol) return { ...attempt, whyNoTrace: `${provider} does not use the gateway` };
    return "packed" in made
      ? { ...attempt, trace: { ...made, protocol: this.protocol } }
      : { ...attempt, whyNoTrace: made.whyNone };
  }

  /** Resolves to whether the launch went past the gateway, and its tools may be run again to make its trace. */
  async needsTranscript(activities: string[], sandbox: SandboxSettings): Promise<boolean> {
    const { recheck, keepsTrace, provider } = this.request;
    if (recheck || !keepsTrace || this.recording) return false;
    return !sandbox.isContainer || !(await import("./trace/recording.js")).mayReachOut(provider, activities, sandbox);
  }

  private record(protocol: Protocol): Promise<Recording> {
    const { provider, cwd } = this.request;
    this.protocol ??= protocol;
    this.recording ??= import("./trace/recording.js").then(
      ({ Recording }) => new Recording(provider, this.places, cwd),
    );
    return this.recording;
  }

  private async standIn(recheck: PackedTrace | Transcript): Promise<Replay | Reenactment> {
    const { provider, cwd } = this.request;
    if ("packed" in recheck)
      return new (await import("./trace/replay.js")).Replay(provider, this.places, cwd, recheck.packed);
    return new (await import("./trace/transcript.js")).Reenactment(recheck, await this.record(recheck.protocol));
  }

  private get places(): Places {
    return { root: String(foldersDownTo(realpathSync(this.request.cwd))[0]), home: this.home };
  }

  private async answer(
    asked: Pick<ModelRequest, "path" | "body">,
    recheck: PackedTrace | Transcript,
  ): Promise<WholeReply> {
    this.replay ??= this.standIn(recheck);
    const reply = await this.replay.then(
      (replay) => replay.answer(asked),
      (error) => `its trace cannot be replayed: ${clip(messageOf(error), 200)}`,
    );
    if (typeof reply !== "string") return reply;
    this.stopping.abort(reply);
    return refusal(400, "agent-compose: the recheck has ended");
  }

  private async differenceIn({ failure }: Attempt): Promise<string | undefined> {
    if (this.signal.aborted) return String(this.signal.reason);
    if (failure) return failure.message;
    return (await this.replay)?.isDone ? undefined : "it asked less than it did";
  }
}
