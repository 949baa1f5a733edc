import type { Json, JsonObject } from "../../support/json.js";
import type { CallNaming, Kernel, Position, ScriptRunner } from "../../workflow/script/kernel.js";
import type { Loop } from "../loop-prelude.js";
import type { Tool } from "../tool-prelude.js";
import type { makeWorktrees } from "./worktrees.js";

export type NativeConfig = {
  workspace: string;
  /** The commit that the run is about. */
  commit: string | null;
  tokenBudget: number | null;
  /** A failed `agent()` resolves to null, absent `args` is undefined, and a script need not return anything. */
  lenient: boolean;
  /** Where `agentType` names a file of instructions. */
  roleFolder: string | null;
};

type Stage = (previous: unknown, item: unknown, index: number) => unknown;

/** The globals of a native script. It is sent into QuickJS as its own text, and can use nothing outside itself. */
export function nativePrelude(
  kernel: Kernel,
  config: NativeConfig,
  runLoop: Loop,
  tool: Tool,
  worktrees: typeof makeWorktrees,
): ScriptRunner {
  const misuse = (message: string): never => kernel.fault(new TypeError(message));

  const start = (kind: string, input: Record<string, unknown>, options: unknown): Promise<unknown> => {
    if (options != null && (typeof options !== "object" || Array.isArray(options)))
      misuse(`${kind}(): the options must be an object`);
    // The rest of the input is text, and has been checked.
    const given = options == null ? input : { ...input, options: kernel.copy(options, `what was passed to ${kind}()`) };
    return kernel.call(kind, given as JsonObject, (options ?? {}) as CallNaming);
  };

  const startAgent = async (prompt: unknown, options: unknown, more: object): Promise<unknown> => {
    if (typeof prompt !== "string" || !prompt.trim())
      throw new TypeError("agent(): the prompt must be text that is not blank");
    const answer = start("agent", { prompt, roleFolder: config.roleFolder, ...more }, options);
    if (!config.lenient) return answer;
    return answer.catch((error) => {
      kernel.branchFailed(kernel.here(), error);
      return null;
    });
  };

  const startShell = (command: unknown, options: unknown, more: object): Promise<unknown> => {
    const words = [command].flat();
    const isWord = (word: unknown): boolean => typeof word === "string" && !word.includes("\0");
    if (!words[0] || !words.every(isWord)) misuse("shell() takes a command as text, or as an array of texts");
    return start("shell", { command, ...more }, options);
  };
  const agent = (prompt: unknown, options?: unknown): Promise<unknown> => startAgent(prompt, options, {});
  const shell = (command: unknown, options?: unknown): Promise<unknown> => startShell(command, options, {});

  const approve = (question: unknown, options?: unknown): Promise<unknown> => {
    if (typeof question !== "string" || !question.trim())
      misuse("approve(): the question must be text that is not blank");
    return start("approve", { question }, options);
  };

  /** A second fan-out of a kind in one scope is numbered, so that their keys differ. */
  const segmentFor = (kind: string): string => {
    const count = kernel.count(kind);
    return count === 0 ? kind : `${kind}#${count + 1}`;
  };

  /** Runs each item through its steps, each step in a scope of its own. An item whose step throws becomes null. */
  const fanOut = async (
    items: unknown[],
    steps: Stage[],
    segment: (item: number, step: number) => string,
  ): Promise<unknown[]> => {
    const here = kernel.here();
    // Neither a later phase() nor a write in the parent reaches branches that have already set out.
    const parent: Position = { ...here, scope: { ...here.scope } };
    const ends: Position[] = [];
    const results = await Promise.all(
      Array.from(items, async (item, index) => {
        let place = parent;
        let value = item;
        try {
          for (const [position, step] of steps.entries()) {
            place = kernel.open(parent, segment(index, position), place);
            value = await kernel.within(place, () => step(value, item, index));
          }
          return value;
        } catch (error) {
          kernel.branchFailed(place, error);
          return null;
        } finally {
          ends.push(place);
        }
      }),
    );
    for (const end of ends) kernel.join(here, end);
    return results;
  };

  const parallel = (thunks: unknown): Promise<unknown[]> => {
    if (!Array.isArray(thunks) || !thunks.every((thunk) => typeof thunk === "function")) {
      return misuse("parallel() takes an array of functions, as in parallel([() => agent(…)]), not of promises");
    }
    const name = segmentFor("parallel");
    return fanOut(thunks, [(thunk) => (thunk as () => unknown)()], (index) => `${name}:${index}`);
  };

  const pipeline = (items: unknown, ...stages: Stage[]): Promise<unknown[]> => {
    // Often an earlier null, and so an ordinary failure.
    if (!Array.isArray(items)) return Promise.reject(new TypeError("pipeline(): the items must be an array"));
    if (stages.length === 0 || stages.some((stage) => typeof stage !== "function")) {
      return misuse("pipeline() takes the items, then one function for each stage");
    }
    const name = segmentFor("pipeline");
    return fanOut(items, stages, (item, stage) => `${name}:item:${item}:stage:${stage}`);
  };

  const phase = (title: unknown, body?: unknown): Promise<unknown> | undefined => {
    if (typeof title !== "string" || !title.trim()) return misuse("phase(): the title must be text that is not blank");
    if (body !== undefined && typeof body !== "function")
      return misuse("phase(): the second argument must be a function");
    const here = kernel.here();
    kernel.phase(title.trim());
    if (body) return kernel.within({ scope: here.scope, phase: title.trim() }, async () => body());
    here.phase = title.trim();
    return undefined;
  };

  const show = (value: unknown): string => {
    if (typeof value === "string" || value instanceof Error) return `${value}`;
    try {
      return JSON.stringify(value) ?? String(value);
    } catch {
      return String(value); // A cycle or a BigInt is no reason to lose a run.
    }
  };
  const log = (...values: unknown[]): void => kernel.log(values.map(show).join(" "));
  const warn = (...values: unknown[]): void => kernel.log(values.map(show).join(" "), "warn");

  const shared = {
    ...worktrees(kernel, { start, agent: startAgent, shell: startShell, misuse }),
    workspace: {
      commit: config.commit,
      subject: (number: unknown, options?: unknown) => start("subject", { number }, options),
    },
    agent,
    parallel,
    pipeline,
    tool,
    shell,
    approve,
    phase,
    log,
    console: { log, info: log, debug: log, warn, error: warn },
    cwd: config.workspace,
    process: { cwd: () => config.workspace },
    budget: {
      total: config.tokenBudget,
      spent: kernel.spent,
      remaining: () => (config.tokenBudget ?? Infinity) - kernel.spent(),
    },
  };

  return async (body, args, script) => {
    const isRoot = kernel.here().scope.depth === 0;
    const workflow = (reference: Json, childArgs?: unknown): Promise<unknown> =>
      kernel.child(reference, childArgs, script);
    const loop = (input: Parameters<Loop>[0]): Promise<unknown> =>
      runLoop(input, () => ({ agent, workflow, tool, shell, log }));
    const result = await body({ ...shared, workflow, loop, args: isRoot && !config.lenient ? (args ?? null) : args });
    if (isRoot && config.lenient && result === undefined) return null;
    if (isRoot && (result === undefined || typeof result === "function")) {
      throw new TypeError(
        `the workflow returned ${result ? "a function" : "nothing"}: end it with "return <a JSON value>"`,
      );
    }
    return result;
  };
}
