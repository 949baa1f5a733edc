import { join } from "node:path";
import type { Launch, ProcessEnd } from "../process/runner.js";
import { runProcess } from "../process/runner.js";
import { messageOf } from "../support/errors.js";
import { LineSplitter } from "../support/lines.js";
import { Secrets } from "../support/secrets.js";
import { clip, MB, plain } from "../support/text.js";
import { type Adapter, type Plan, type ProviderEvent, Refusal } from "./adapter.js";
import { providerEvents } from "./events.js";
import { classifyFailure } from "./failures.js";
import { Launching } from "./launching.js";
import type { AgentRequest, Attempt, AttemptHooks, FailureCode, ProviderFailure } from "./provider.js";
import { RawLog } from "./raw-log.js";
import { adapterOf } from "./registry.js";

const KEPT_STDERR_LENGTH = 2000;
/** Failures that are the service's, after which the same session can go on. */
const INTERRUPTIONS: FailureCode[] = ["cut-off", "rate-limit", "quota"];

/** What a launch has shown. */
interface Seen extends ProcessEnd {
  text: string;
  stderr: string;
  sessionId?: string;
  failure?: ProviderFailure;
  success?: boolean;
  /** The model said or did something. */
  worked?: boolean;
}

class Stopped extends Error {}

/** Runs a provider's program once. */
export async function programAttempt(request: AgentRequest, hooks: AttemptHooks): Promise<Attempt> {
  const adapter = adapterOf(request.provider);
  const launching = new Launching(adapter, request);
  let continuable = false;
  try {
    const { plan, launch } = launching.plan();
    const seen = await watch(launch, plan, request, hooks);
    const sessionId = seen.sessionId ?? request.continues;
    const facts = { sessionId, warnings: [...launching.warnings] };
    const failure = failureOf(seen, { adapter, launch, request, aborted: hooks.signal.aborted });
    if (!failure) return { ...facts, text: seen.text };
    const holdsWork = Boolean(adapter.continuesSessions && sessionId && (seen.worked || request.continues));
    continuable = holdsWork && INTERRUPTIONS.includes(failure.code);
    return { ...facts, continuable, failure };
  } catch (error) {
    if (error instanceof Refusal)
      return { failure: { code: error.code, message: `${request.provider} ${error.message}` } };
    throw error;
  } finally {
    launching.close({ keepSession: continuable });
  }
}

async function watch(launch: Launch, plan: Plan, request: AgentRequest, hooks: AttemptHooks): Promise<Seen> {
  const secrets = Secrets.in(process.env, request.redactEnv);
  const [stdoutLog, stderrLog] = ["stdout", "stderr"].map(
    (stream) => new RawLog(join(request.dir, `${stream}.${request.attempt}.log`), secrets),
  ) as [RawLog, RawLog];
  const stderr = secrets.stream();
  const seen: Seen = { text: "", stderr: "" };

  const take = (event: ProviderEvent): void => {
    if (event.type === "text") seen.text = event.text;
    else if (event.type === "session") seen.sessionId = event.id;
    else if (event.type === "success") Object.assign(seen, { success: true, failure: undefined });
    else if (event.type === "failure") seen.failure = event.failure;
    else if (event.type === "usage") hooks.onUsage(event.usage);
    else if (event.type === "joined") stdoutLog.write(`${event.line}\n`);
    else if (event.type === "activity") {
      seen.worked ||= event.activity.kind !== "notice";
      hooks.onActivity({ ...event.activity, text: secrets.mask(event.activity.text) });
    }
  };
  const takeLine = (line: string): void => {
    const events = providerEvents(() => plan.read(line));
    events.forEach(take);
    if (!events.some((event) => event.type === "piece")) stdoutLog.write(`${line}\n`);
    if (events.some((event) => event.type === "failure" && event.stop)) throw new Stopped();
  };
  // A character can take six bytes inside a line of JSON.
  const lines = new LineSplitter(request.maxReplyBytes * 6 + MB);
  const split = (chunk: Buffer): string[] => {
    try {
      return lines.push(chunk);
    } catch (error) {
      seen.failure = { code: "too-large", message: `it printed too much: ${messageOf(error)}` };
      throw new Stopped();
    }
  };

  try {
    const end = await runProcess(launch, {
      cwd: request.cwd,
      timeoutMs: request.timeoutMs,
      idleTimeoutMs: request.idleTimeoutMs,
      signal: hooks.signal,
      onOutput(stream, chunk) {
        if (stream === "stdout") return split(chunk).forEach(takeLine);
        stderrLog.write(chunk);
        seen.stderr = (seen.stderr + stderr.push(chunk)).slice(-KEPT_STDERR_LENGTH);
      },
    });
    Object.assign(seen, end, { stderr: seen.stderr + stderr.end() });
    const rest = lines.rest();
    if (rest) takeLine(rest);
    if (!end.startError) providerEvents(() => plan.finish?.(end.exitCode) ?? []).forEach(take);
  } catch (error) {
    if (!(error instanceof Stopped)) throw error;
  } finally {
    stdoutLog.close();
    stderrLog.close();
  }
  return seen;
}

/** A launch succeeded only if it exits 0, says so itself, and gave an answer. */
function failureOf(
  seen: Seen,
  { adapter, launch, request, aborted }: { adapter: Adapter; launch: Launch; request: AgentRequest; aborted: boolean },
): ProviderFailure | undefined {
  const { startError, exitCode, timedOut } = seen;
  const failure = (code: FailureCode, what: string): ProviderFailure => ({
    code,
    message: `${request.provider} ${what}`,
  });
  if (startError === "ENOENT" || startError === "EACCES") {
    const why = startError === "ENOENT" ? "was not found" : "may not be run";
    return failure("missing-program", `cannot start: "${launch.command}" ${why}. Install it: ${adapter.install}`);
  }
  if (startError) return failure("crash", `could not be started (${startError})`);
  // An answer that was complete when we ended the program is paid for, and kept.
  const answered = seen.success && !seen.failure && seen.text.trim() !== "";
  if (answered && (exitCode === 0 || timedOut || aborted)) {
    if (Buffer.byteLength(seen.text) <= request.maxReplyBytes) return undefined;
    return failure("too-large", `gave a reply of more than ${request.maxReplyBytes / MB} MB`);
  }
  if (timedOut) return failure("timeout", `${timedOut}, and was stopped`);
  if (seen.failure) return { ...seen.failure, message: `${request.provider}: ${clip(seen.failure.message, 2000)}` };
  if (exitCode === 0) {
    return seen.success ? failure("crash", "gave an empty answer") : failure("cut-off", "ended before its answer did");
  }
  const said = plain(seen.stderr).trim();
  const how = seen.signal ? `was killed by ${seen.signal}` : `exited with code ${exitCode}`;
  // Once it has a session, its own errors are events, and standard error is mostly its tools' noise.
  const classified =
    seen.signal || (seen.sessionId && adapter.protocols.length > 0) ? undefined : classifyFailure(said);
  return { ...classified, ...failure(classified?.code ?? "crash", said ? `${how}: ${said}` : how) };
}
