// `publish()` and `comment()`. The daemon carries them out, or on the host a process of the command's own.

import * as z from "zod";
import { provenance } from "../../code/index.js";
import { CallFailure, objectName, type Question, RunFault } from "../../journal/index.js";
import { runProcess } from "../../process/index.js";
import {
  bundlePath,
  clip,
  hasDaemon,
  isObject,
  type Json,
  type JsonObject,
  MB,
  SANDBOX_ENV,
  setting,
} from "../../support/index.js";
import type { CallContext } from "../call.js";
import type { RunContext } from "../context.js";
import { failing } from "../worktrees/worktree.js";
import type { CallKind } from "./kind.js";
import { CallOptions } from "./options.js";

const publication = z.object({
  commit: objectName,
  branch: z.string().max(250),
  title: z.string().max(10_000),
  body: z.string().max(4 * MB),
  draft: z.boolean(),
  /** The commits that the forge may lack, as a pack, and the content of their LFS files. */
  files: z.record(z.string(), z.string()),
});
const remark = z.object({
  number: z.int().min(1),
  body: z.string().max(4 * MB),
  /** Needed only on GitLab, where an issue and a merge request can have one number. */
  on: z.enum(["issue", "pull"]).optional(),
  /** The same for the same call of any run, which then updates its comment. */
  name: z.string().max(1000),
});
export const OUTGOING = { publish: publication, comment: remark };
export type Publication = z.output<typeof publication>;
export type Remark = z.output<typeof remark>;

/** What the host's publisher reads on standard input, and what it prints. */
export type HostOrder = {
  route: keyof typeof OUTGOING;
  input: Publication | Remark;
  workspace: string;
  redactEnv?: string[];
  isApproved?: boolean;
};
export type HostReply = { result: Json } | { error: string } | { question: Question };

const isText = (value: Json): boolean => typeof value === "string";

export const preparePublish: CallKind = (input, run) => {
  const { base, commit } = isObject(input.change) ? input.change : ({} as JsonObject);
  if (!objectName.safeParse(commit).success || !objectName.safeParse(base).success)
    throw new RunFault(
      "usage",
      "publish() takes a change, as tree.change() or merge() gives it. They give null where nothing changed",
    );
  const given = new CallOptions("publish", input.options);
  const branch = given.text("branch");
  const title = given.read<string>("title", "text", isText)?.trim();
  const body = given.read<string>("body", "text", isText) ?? "";
  const draft = given.read<boolean>("draft", "true or false", (value) => typeof value === "boolean") ?? true;
  given.reportUnknown(run.warn);
  if (!branch || !title) throw new RunFault("usage", "publish() needs a branch and a title");
  const asked = { commit: String(commit), branch, title: clip(title, 10_000), body, draft };
  return {
    prompt: `${branch}: ${title}\n\n${body}`,
    content: asked,
    details: {},
    writes: !run.options.mock && "publishes a change",
    basis: "content",
    async run(context) {
      if (run.options.mock) return { branch, commit: asked.commit, url: null };
      const { snapshots } = run.worktrees.surround.site;
      const known = hasDaemon() ? (provenance()?.known ?? []) : [String(base)];
      const files = await snapshots.store.parcel(snapshots.git, [asked.commit], known).catch(failing);
      return carryOut("publish", { ...asked, files }, context, run);
    },
  };
};

const counts = new WeakMap<RunContext["pass"], Map<number, number>>();

export const prepareComment: CallKind = ({ number, body, options }, run, { name }) => {
  const target = typeof number === "string" && /^\d+$/.test(number) ? Number(number) : number;
  if (
    typeof target !== "number" ||
    !Number.isSafeInteger(target) ||
    target < 1 ||
    typeof body !== "string" ||
    !body.trim()
  )
    throw new RunFault("usage", "comment() takes the number of an issue or a pull request, and text that is not blank");
  const given = new CallOptions("comment", options);
  const on = given.choice("on", ["issue", "pull"] as const);
  given.reportUnknown(run.warn);
  const seen = counts.get(run.pass) ?? new Map<number, number>();
  if (!name) counts.set(run.pass, seen.set(target, (seen.get(target) ?? 0) + 1));
  const asked = { number: target, body, on, name: `${clip(run.pass.workflow, 200)} ${name ?? seen.get(target)}` };
  return {
    prompt: body,
    content: asked,
    details: {},
    writes: !run.options.mock && "writes a comment",
    basis: "content",
    run: async (context) => (run.options.mock ? { url: null } : carryOut("comment", asked, context, run)),
  };
};

async function carryOut(
  route: HostOrder["route"],
  input: HostOrder["input"],
  context: CallContext,
  { options, header }: RunContext,
): Promise<Json> {
  if (hasDaemon()) return context.askDaemon(route, input);
  if (!options.allowPublish || setting(SANDBOX_ENV.sandboxId))
    throw new RunFault(
      "not-allowed",
      `${route}() would write to this repository's remote: allow that with --allow-publish`,
    );
  const order: HostOrder = { route, input, workspace: header.workspace, redactEnv: options.redactEnv };
  let reply = await askPublisher(order, context.signal);
  if ("question" in reply) {
    const isApproved = (await context.ask(reply.question)) === reply.question.choices[0];
    reply = isApproved
      ? await askPublisher({ ...order, isApproved }, context.signal)
      : { error: "the change was not approved" };
  }
  if ("result" in reply) return reply.result;
  throw new CallFailure("refused", "error" in reply ? reply.error : "the change was not approved");
}

async function askPublisher(order: HostOrder, signal: AbortSignal): Promise<HostReply> {
  const printed = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const launch = { command: process.execPath, args: [bundlePath("../publisher.js")], stdin: JSON.stringify(order) };
  const { exitCode } = await runProcess(launch, {
    cwd: order.workspace,
    signal,
    onOutput: (stream, chunk) => void printed[stream].push(chunk),
  });
  signal.throwIfAborted();
  return exitCode === 0
    ? JSON.parse(Buffer.concat(printed.stdout).toString())
    : { error: `publishing failed: ${clip(Buffer.concat(printed.stderr).toString(), 2000)}` };
}
