import type { Command } from "commander";
import type { JobView } from "../../../daemon/api/views.js";
import type { OutputPiece } from "../../../daemon/store/output.js";
import { UserError } from "../../../guest/support/index.js";
import { inProject, ofJob } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun, wholeNumber } from "../../support/command.js";
import { print, printJson } from "../../support/print.js";
import { beforeOption, limitOption, type Paging, pagesOf, tellOfOlder } from "../paging.js";

export function addLogsCommand(program: Command): void {
  onRun(
    program
      .command("logs [agent-or-id]")
      .description("print what agents and commands were asked and what they answered, in the newest runs")
      .option("--agent <name>", "only this agent's")
      .option("--run <id>", "only this run's")
      .option("--sandbox <id>", "only what ran in this sandbox")
      .option("-n, --tail <n>", "the last n lines of each run; -1 is all", wholeNumber(-1))
      .addOption(limitOption(50))
      .addOption(beforeOption())
      .option("--follow", "follow the listed runs to their end")
      .option("-t, --timestamp", "add the time at which each run started"),
    "logs reviewer --follow",
    (options: LogsOptions, reference?: string) => logs(reference, options),
  );
}

export interface LogsOptions extends GlobalOptions, Paging {
  agent?: string;
  run?: string;
  sandbox?: string;
  tail?: number;
  follow?: boolean;
  timestamp?: boolean;
}

export async function logs(any: string | undefined, options: LogsOptions): Promise<void> {
  const { agent, run, sandbox, tail = -1, follow, json } = options;
  if (any && agent) throw new UserError("give the agent once: as an argument or with --agent");
  if (run && sandbox) throw new UserError("--run cannot be combined with --sandbox");
  if (follow && json) throw new UserError("--follow cannot be combined with --json");
  const client = daemon();
  const param = { project: await projectName(options) };
  const pages = await pagesOf(options.limit || Infinity, options.before, (page) =>
    client.ask(inProject.transcripts.$get, { param, query: { any, agent, run, sandbox, ...page } }),
  );
  const jobs = pages.toReversed().flatMap((page) => page.runs);
  const next_before = tellOfOlder(pages, options);
  // One job may have worked in several sandboxes.
  const isWanted = (piece: OutputPiece): boolean => piece.sandbox_id.startsWith(sandbox?.toLowerCase() ?? "");
  const runs: object[] = [];
  for (const job of jobs) {
    const all: (OutputPiece & { id: number })[] = [];
    await client.follow(ofJob.transcript.$get, { param: { job: job.id } }, (piece) => all.push(piece));
    const pieces = lastLines(all.filter(isWanted), tail);
    if (json) {
      const { agent_name, run_id, run_short_id, started_at: time } = job;
      const prompt = all.find((piece) => piece.stream === "prompt" && isWanted(piece))?.text;
      const content = pieces.map(({ stream, text }) => (stream === "prompt" ? "" : text)).join("");
      runs.push({ agent_name, run_id, run_short_id, time, prompt, content });
      continue;
    }
    const printer = new TranscriptPrinter(job, options.timestamp);
    for (const piece of pieces) printer.add(piece);
    const ended =
      follow && !job.completed_at
        ? await client.followJob(
            job.id,
            (news) => news.type === "output" && isWanted(news) && printer.add(news),
            all.at(-1)?.id ?? 0,
          )
        : job;
    printer.end(ended);
  }
  if (json) printJson({ runs, next_before });
}

/** The last so many lines of output, with the prompts that they answer. */
function lastLines(pieces: OutputPiece[], count: number): OutputPiece[] {
  if (count < 0) return pieces;
  const kept: OutputPiece[] = [];
  let text = "";
  for (const piece of [...pieces].reverse()) {
    if (piece.stream !== "prompt") {
      text = piece.text + text;
      continue;
    }
    const lines = count > 0 ? (text.match(/[^\n]*\n|[^\n]+/g) ?? []).slice(-count) : [];
    kept.unshift(piece, { ...piece, stream: "stdout", text: lines.join("") });
    [count, text] = [count - lines.length, ""];
    if (count === 0) break;
  }
  return kept;
}

/** Whole lines, each behind its run's name, with a rule before each prompt and before its answer. */
class TranscriptPrinter {
  private readonly prefix: string;
  private rest = "";

  constructor({ agent_name, short_id, started_at }: JobView, withTime?: boolean) {
    this.prefix = `${agent_name}-run-${short_id} ${withTime ? `[${started_at}]` : ""}| `;
  }

  add({ stream, text }: OutputPiece): void {
    const width = Math.max((process.stdout.columns || 80) - this.prefix.length, 3);
    const [before, after] = [">", "<"].map((sign) => sign.repeat(width));
    this.write(stream === "prompt" ? `${this.rest && "\n"}${before}\n${text.trimEnd()}\n${after}\n` : text);
  }

  end({ status, error }: JobView): void {
    this.write(`${this.rest && "\n"}${error ? `[${status}] ${error}\n` : ""}`);
  }

  private write(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.rest + lines[0];
    this.rest = lines.pop() ?? "";
    if (lines.length > 0) print(lines.map((line) => this.prefix + line).join("\n"));
  }
}
