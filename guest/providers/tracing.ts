// Traces one launch, or rechecks it. The code for that, in `trace/`, is loaded only when the program asks a model.

import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { type Forwarding, type ModelRequest, type Protocol, refusal, type WholeReply } from "../meter/index.js";
import { clip, messageOf, type SandboxSettings, type Secrets } from "../support/index.js";
import type { Adapter } from "./adapter.js";
import { foldersDownTo } from "./adapters/repository.js";
import type { AgentRequest, Attempt, PackedTrace } from "./provider.js";
import type { Recording } from "./trace/recording.js";
import type { Replay } from "./trace/replay.js";
import type { Places } from "./trace/trace.js";

export class Tracing {
  /** The program's home, once that is known. */
  home = homedir();
  private readonly stopping = new AbortController();
  private recording?: Promise<Recording>;
  private replay?: Promise<Replay>;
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
    const { recheck, keepsTrace, provider, cwd } = this.request;
    if (recheck) return { replay: (asked) => this.answer(asked, recheck) };
    if (!keepsTrace || !this.adapter.isTraced) return {};
    return {
      copy: async (asked) => {
        this.protocol ??= asked.protocol;
        this.recording ??= import("./trace/recording.js").then(
          ({ Recording }) => new Recording(provider, this.places, cwd),
        );
        return (await this.recording).copy(asked);
      },
    };
  }

  /** Adds to an attempt its trace, or what its recheck found. */
  async judge(attempt: Attempt, activities: string[], secrets: Secrets, sandbox: SandboxSettings): Promise<Attempt> {
    const { recheck, keepsTrace, provider } = this.request;
    if (recheck) return { ...attempt, difference: await this.differenceIn(attempt) };
    if (!keepsTrace || attempt.failure) return attempt;
    if (!this.adapter.isTraced) return { ...attempt, whyNoTrace: `${provider} cannot be traced` };
    const made = (await this.recording)?.finish(activities, secrets, sandbox);
    if (!made || !this.protocol) return { ...attempt, whyNoTrace: `${provider} does not use the gateway` };
    return "packed" in made
      ? { ...attempt, trace: { ...made, protocol: this.protocol } }
      : { ...attempt, whyNoTrace: made.whyNone };
  }

  private get places(): Places {
    return { root: String(foldersDownTo(realpathSync(this.request.cwd))[0]), home: this.home };
  }

  private async answer(asked: Pick<ModelRequest, "path" | "body">, { packed }: PackedTrace): Promise<WholeReply> {
    const { provider, cwd } = this.request;
    this.replay ??= import("./trace/replay.js").then(({ Replay }) => new Replay(provider, this.places, cwd, packed));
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
