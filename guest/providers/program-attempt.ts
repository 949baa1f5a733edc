import { join } from "node:path";
import { classifyFailure, PROTOCOLS } from "../meter/index.js";
import type { Launch, ProcessEnd } from "../process/runner.js";
import { runProcess } from "../process/runner.js";
import { messageOf } from "../support/errors.js";
import type { SandboxSettings } from "../support/index.js";
import { oneLine } from "../support/index.js";
import { LineSplitter } from "../support/lines.js";
import { Secrets } from "../support/secrets.js";
import { clip, MB, plain } from "../support/text.js";
import { type Adapter, type Plan, type ProviderEvent, Refusal } from "./adapter.js";
import { providerEvents } from "./events.js";
import { Launching } from "./launching.js";
import { Metering } from "./metering.js";
import type { AgentRequest, Attempt, AttemptFacts, AttemptHooks, FailureCode, ProviderFailure } from "./provider.js";
import { RawLog } from "./raw-log.js";
import { adapterOf } from "./registry.js";
import { Tracing } from "./tracing.js";

const KEPT_STDERR_LENGTH = 2000;
/** Failures that are the service's, after which the same session can go on. */
const INTERRUPTIONS: FailureCode[] = ["cut-off", "rate-limit", "server-error", "quota", "cap"];
const MAX_DENIALS = 20;

/** What a launch has shown. */
interface Seen extends ProcessEnd {
  text: string;
  stderr: string;
  sessionId?: string;
  failure?: ProviderFailure;
  success?: boolean;
  /** The model said or did something. */
  worked?: boolean;
  doubted?: boolean;
  denied: Set<string>;
  /** Its uses of tools, where it keeps a trace. */
  tools: string[];
}

class Stopped extends Error {}

/** Runs a provider's program once. */
export async function programAttempt(
  request: AgentRequest,
  given: AttemptHooks,
  sandbox: SandboxSettings,
): Promise<Attempt> {
  const adapter = adapterOf(request.provider);
  const tracing = new Tracing(adapter, request);
  const hooks = {
    ...given,
    signal: request.recheck ? AbortSignal.any([given.signal, tracing.signal]) : given.signal,
    secrets: given.secrets ?? Secrets.in(process.env, request.redactEnv),
  };
  const metering = new Metering(adapter, request, hooks, sandbox, tracing.hooks);
  if (request.recheck && metering.ownWay)
    return { failure: { code: "refused", message: `${request.provider}'s own settings lead it past the gateway` } };
  let launching: Launching | undefined;
  let continuable = false;
  try {
    launching = new Launching(adapter, request, metering, sandbox, await metering.open());
    tracing.home = launching.home ?? tracing.home;
    const { plan, launch } = launching.plan();
    const seen = await watch(launch, plan, request, hooks, metering, sandbox.holdingFile);
    await metering.close();
    const sessionId = seen.sessionId ?? request.continues;
    const facts = { sessionId, warnings: [...launching.warnings], denied: [...seen.denied], worked: seen.worked };
    const failure = failureOf(seen, { adapter, launch, request, metering, aborted: hooks.signal.aborted });
    if (!failure || request.recheck) {
      const attempt = failure ? { failure } : { ...facts, text: seen.text };
      const judged = await tracing.judge(attempt, seen.tools, hooks.secrets, sandbox);
      const transcript = plan.transcript && (await tracing.needsTranscript(seen.tools, sandbox)) && plan.transcript();
      return transcript
        ? { ...attempt, ...(await traceFrom({ ...request, recheck: transcript }, given, sandbox)) }
        : judged;
    }
    const holdsWork = Boolean(adapter.continuesSessions && sessionId && (seen.worked || request.continues));
    continuable = holdsWork && INTERRUPTIONS.includes(failure.code);
    return { ...facts, continuable, failure };
  } catch (error) {
    if (error instanceof Refusal)
      return { failure: { code: error.code, message: `${request.provider} ${error.message}` } };
    throw error;
  } finally {
    await metering.close();
    launching?.close({ keepSession: continuable });
  }
}

/** Runs the program again, with its transcript's replies. `trace/transcript.ts` says why. */
async function traceFrom(request: AgentRequest, hooks: AttemptHooks, sandbox: SandboxSettings): Promise<AttemptFacts> {
  const quiet = { ...hooks, onActivity() {}, onUsage() {} };
  const { trace, whyNoTrace, difference, failure } = await programAttempt(
    { ...request, attempt: 0 },
    quiet,
    sandbox,
  ).catch((error): Attempt => ({ failure: { code: "crash", message: messageOf(error) } }));
  return { trace, whyNoTrace: whyNoTrace ?? difference ?? failure?.message, isFromTranscript: true };
}

async function watch(
  launch: Launch,
  plan: Plan,
  request: AgentRequest,
  hooks: AttemptHooks & { secrets: Secrets },
  metering: Metering,
  holdingFile: string | undefined,
): Promise<Seen> {
  const { secrets } = hooks;
  const [stdoutLog, stderrLog] = ["stdout", "stderr"].map(
    (stream) => new RawLog(join(request.dir, `${stream}.${request.attempt}.log`), secrets),
  ) as [RawLog, RawLog];
  const stderr = secrets.stream();
  const seen: Seen = { text: "", stderr: "", denied: new Set(), tools: [] };

  const take = (event: ProviderEvent): void => {
    if (event.type === "text") seen.text = event.text;
    else if (event.type === "session") seen.sessionId = event.id;
    else if (seen.failure?.code === "no-tools") return;
    else if (event.type === "success") Object.assign(seen, { success: true, failure: undefined });
    else if (event.type === "failure") seen.failure = event.failure;
    else if (event.type === "usage") metering.count(event.usage, event.model);
    else if (event.type === "doubt") seen.doubted = true;
    else if (event.type === "denied" && seen.denied.size < MAX_DENIALS)
      seen.denied.add(`${clip(oneLine(secrets.mask(event.what)), 200)} (--permissions ${event.needs} allows it)`);
    else if (event.type === "joined") stdoutLog.write(`${event.line}\n`);
    else if (event.type === "activity") {
      seen.worked ||= event.activity.kind !== "notice";
      if (request.keepsTrace && event.activity.kind === "tool") seen.tools.push(event.activity.text);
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
      holdingFile,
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

interface Launched {
  adapter: Adapter;
  launch: Launch;
  request: AgentRequest;
  metering: Metering;
  aborted: boolean;
}

function loginRemedy({ protocols, login }: Adapter, { message }: ProviderFailure): string {
  const [usual] = [
    ...(login?.ownService ? [] : protocols.map((one) => PROTOCOLS[one].usualKey)),
    ...(login?.variables ?? []),
  ];
  return usual && !message.includes(usual)
    ? `\nSet ${usual} to a valid key, or log the program in. "agent-compose doctor" checks both.`
    : "";
}

/** A launch succeeded only if it exits 0, says so itself, and gave an answer. */
function failureOf(seen: Seen, { adapter, launch, request, metering, aborted }: Launched): ProviderFailure | undefined {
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
  const named = (cause: ProviderFailure): ProviderFailure => ({
    ...cause,
    message: `${request.provider}: ${clip(cause.message, 2000)}${cause.code === "auth" ? loginRemedy(adapter, cause) : ""}`,
  });
  if (answered && (exitCode === 0 || timedOut || aborted)) {
    const fault = metering.faultInAnswer(seen.doubted === true);
    if (fault) return named(fault);
    if (Buffer.byteLength(seen.text) <= request.maxReplyBytes) return undefined;
    return failure("too-large", `gave a reply of more than ${request.maxReplyBytes / MB} MB`);
  }
  if (timedOut) return failure("timeout", `${timedOut}, and was stopped`);
  if (seen.failure) return named(seen.failure.code === "no-tools" ? seen.failure : metering.causeOf(seen.failure));
  const said = plain(seen.stderr).trim();
  const unfinished = seen.success ? "gave an empty answer" : "ended before its answer did";
  const how = seen.signal ? `was killed by ${seen.signal}` : exitCode ? `exited with code ${exitCode}` : unfinished;
  const told = failure(
    exitCode === 0 && (!seen.success || seen.doubted) ? "cut-off" : "crash",
    said ? `${how}: ${said}` : how,
  );
  if (seen.signal) return told;
  // Once it has a session, standard error is mostly its tools' noise. That of a custom program can be anything.
  const isError = exitCode !== 0 && adapter.command && !(seen.sessionId && adapter.protocols.length > 0);
  const suspected = isError ? { ...classifyFailure(said), message: told.message } : told;
  const cause = metering.causeOf(suspected);
  return cause.message === told.message ? cause : named(cause);
}
