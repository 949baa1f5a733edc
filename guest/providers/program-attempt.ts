import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../support/errors.js";
import { LineSplitter } from "../support/lines.js";
import { clip, MB, plain } from "../support/text.js";
import type { Adapter, AgentRequest, Attempt, AttemptHooks, ProviderEvent, ProviderFailure } from "./provider.js";
import { type ProcessEnd, runProcess } from "./runner.js";

const MAX_RAW_BYTES = 64 * MB;
const KEPT_STDERR_BYTES = 2000;

class OutputTooLarge extends Error {}

/** Runs a provider's program once. It succeeded only if it exits 0, says so itself, and gave an answer. */
export async function programAttempt(adapter: Adapter, request: AgentRequest, hooks: AttemptHooks): Promise<Attempt> {
  const launch = adapter.launch(request, process.env);
  const parse = adapter.parser();
  const seen: { text: string; sessionId?: string; failure?: ProviderFailure; success?: boolean } = { text: "" };
  const take = (line: string): void => {
    for (const event of eventsOf(parse, line)) {
      if (event.type === "text") seen.text = event.text;
      else if (event.type === "session") seen.sessionId = event.id;
      else if (event.type === "failure") seen.failure = event.failure;
      else if (event.type === "success") seen.success = true;
      else if (event.type === "usage") hooks.onUsage(event.usage);
      else hooks.onActivity(event.activity);
    }
  };

  // A character can take six bytes inside a line of JSON.
  const lines = new LineSplitter(request.maxReplyBytes * 6 + MB);
  const split = (chunk: Buffer): string[] => {
    try {
      return lines.push(chunk);
    } catch (error) {
      throw new OutputTooLarge(messageOf(error));
    }
  };
  const raw = {
    stdout: new RawLog(join(request.dir, `stdout.${request.attempt}.log`)),
    stderr: new RawLog(join(request.dir, `stderr.${request.attempt}.log`)),
  };
  let stderr = Buffer.alloc(0);
  const failed = (code: ProviderFailure["code"], what: string): Attempt => ({
    sessionId: seen.sessionId,
    failure: { code, message: `${request.provider} ${what}` },
  });

  let end: ProcessEnd;
  try {
    end = await runProcess(launch, {
      cwd: request.cwd,
      timeoutMs: request.timeoutMs,
      idleTimeoutMs: request.idleTimeoutMs,
      signal: hooks.signal,
      onOutput(stream, chunk) {
        raw[stream].write(chunk);
        if (stream === "stdout") split(chunk).forEach(take);
        else stderr = Buffer.concat([stderr, chunk]).subarray(-KEPT_STDERR_BYTES);
      },
    });
  } catch (error) {
    if (error instanceof OutputTooLarge) return failed("too-large", `printed too much: ${error.message}`);
    throw error;
  } finally {
    raw.stdout.close();
    raw.stderr.close();
  }
  take(lines.rest());

  if (end.startError === "ENOENT" || end.startError === "EACCES") {
    const why = end.startError === "ENOENT" ? "was not found" : "may not be run";
    return failed("missing-program", `cannot start: "${launch.command}" ${why}. Install it: ${adapter.install}`);
  }
  if (end.startError) return failed("crash", `could not be started (${end.startError})`);
  // An answer that was complete when we ended the program is paid for, and kept.
  const answered = seen.success && !seen.failure && seen.text.trim() !== "";
  if (answered && (end.exitCode === 0 || end.timedOut || hooks.signal.aborted)) {
    if (Buffer.byteLength(seen.text) <= request.maxReplyBytes) return { sessionId: seen.sessionId, text: seen.text };
    return failed("too-large", `gave a reply of more than ${request.maxReplyBytes / MB} MB`);
  }
  if (end.timedOut) return failed("timeout", `${end.timedOut}, and was stopped`);
  if (seen.failure) {
    const message = `${request.provider}: ${clip(seen.failure.message, 2000)}`;
    return { sessionId: seen.sessionId, failure: { ...seen.failure, message } };
  }
  if (end.exitCode === 0) {
    return seen.success ? failed("crash", "gave an empty answer") : failed("cut-off", "ended before its answer did");
  }
  const said = plain(stderr.toString()).trim();
  const how = end.signal ? `was killed by ${end.signal}` : `exited with code ${end.exitCode}`;
  return failed("crash", said ? `${how}: ${said}` : how);
}

/** Programs print notices between their events. A line that the adapter cannot read stays in the raw log. */
function eventsOf(parse: (line: string) => ProviderEvent[], line: string): ProviderEvent[] {
  try {
    return line ? parse(line) : [];
  } catch {
    return [];
  }
}

/** A file that is made when there is something to put in it, and keeps only the head of a flood. */
class RawLog {
  private fd?: number;
  private size = 0;

  constructor(private readonly path: string) {}

  write(chunk: Buffer): void {
    if (this.size >= MAX_RAW_BYTES) return;
    this.fd ??= openSync(this.path, "w");
    this.size += chunk.length;
    writeFileSync(this.fd, chunk);
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
  }
}
