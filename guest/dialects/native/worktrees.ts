// `makeWorktrees` runs inside QuickJS. It is sent there as its own text, so it can use nothing from outside itself.

import type { Change } from "../../code/index.js";
import type { Kernel, MergeOutcome, MergeStep } from "../../workflow/index.js";

type Options = Record<string, unknown> | undefined;
type Reference = { id: string; base: string; isScratch?: boolean };
type ShellReply = { success: boolean; exitCode: number; output: string };

/** The prelude's own calls. `more` goes into a call's input. */
export interface PreludeCalls {
  start(kind: string, input: Record<string, unknown>, options: unknown): Promise<unknown>;
  agent(prompt: unknown, options: unknown, more: object): Promise<unknown>;
  shell(command: unknown, options: unknown, more: object): Promise<unknown>;
  misuse(message: string): never;
}

interface Tree {
  base: string;
  agent(prompt: unknown, options?: unknown): Promise<unknown>;
  shell(command: unknown, options?: unknown): Promise<unknown>;
  change(): Promise<Change | null>;
}

export function makeWorktrees(kernel: Kernel, { start, agent, shell, misuse }: PreludeCalls) {
  const open = async (options?: unknown): Promise<Tree> => {
    const { base, scratch, ...rest } = (options ?? {}) as NonNullable<Options>;
    if (typeof (options ?? {}) !== "object" || "commit" in rest)
      misuse("worktree() takes options, as in worktree({ base: change })");
    const slim = typeof base === "object" && base ? { commit: (base as Change).commit } : base;
    const reference: Reference = {
      ...((await start("worktree", {}, { ...rest, base: slim })) as Reference),
      isScratch: scratch === true || undefined,
    };
    let turn: Promise<unknown> = Promise.resolve();
    const inTurn = <T>(call: () => Promise<unknown>): Promise<T> => {
      const result = turn.then(call);
      turn = result.catch(() => undefined);
      return result as Promise<T>;
    };
    return {
      base: reference.base,
      agent: (prompt, given) => inTurn(() => agent(prompt, given, { in: reference })),
      shell: (command, given) => inTurn(() => shell(command, given, { in: reference })),
      change: () => inTurn(() => start("change", { in: reference }, undefined)),
    };
  };

  const merge = async (given: unknown, options?: Options): Promise<unknown> => {
    if (!Array.isArray(given)) return misuse("merge() takes a list of changes");
    const { check, resolve, timeoutMs, ...unknown } = options ?? {};
    for (const name of Object.keys(unknown))
      misuse(`merge() has no option "${name}": it has check, resolve and timeoutMs`);
    const changes: Change[] = given.filter((change) => change != null);
    if (changes.length === 0) return { change: null, merged: [], rejected: [] };
    const here = kernel.here();
    const place = kernel.open(here, `merge:${kernel.count("merge")}`);
    // Only a script's own code gets its scope back after an await.
    const inside = <T>(call: () => Promise<unknown>): Promise<T> => kernel.within(place, call) as Promise<T>;
    let builtOn: string[] = [];
    const step = (some: Change[], more: Omit<MergeStep, "changes">): Promise<MergeOutcome> =>
      inside(() =>
        start(
          "merge",
          {
            changes: some.map(({ base, commit }) => ({
              base,
              commit,
              isBuiltOn: builtOn.includes(commit) || undefined,
            })),
            ...more,
          },
          undefined,
        ),
      );

    const { commit: base, ...found } = await step(changes, { findsBase: true });
    builtOn = found.builtOn ?? [];
    let onto = base;
    const merged = new Set<Change>();
    const reasons = new Map<Change, string>();
    const conflicted: Change[] = [];

    /** Takes `commit` if it passes the check, and otherwise says why not. */
    const accept = async (commit: string, some: Change[]): Promise<string | undefined> => {
      if (check) {
        const tree = await inside<Tree>(() => open({ base: { commit }, scratch: true }));
        const done = await inside<ShellReply>(() => tree.shell(check, { label: "check", timeoutMs })).catch((error) => {
          if (error.code !== "timeout" && error.code !== "setup") throw error;
          return { success: false, exitCode: undefined, output: String(error.message) };
        });
        if (!done.success)
          return `the check ${done.exitCode ? `exited with code ${done.exitCode}` : "failed"}: ${done.output.slice(-2000).trim()}`;
      }
      onto = commit;
      for (const change of some) merged.add(change);
      return undefined;
    };

    const bisect = async (group: Change[]): Promise<void> => {
      const { commit, conflicts } = await step(group, { onto });
      const clean = group.filter((_change, at) => !conflicts.some((one) => one.at === at));
      conflicted.push(...group.filter((change) => !clean.includes(change)));
      const reason = clean.length > 0 ? await accept(commit, clean) : undefined;
      if (!reason) return;
      if (clean.length === 1) return void reasons.set(clean[0] as Change, reason);
      // No half of the changes could be told from the other by a check that fails without any.
      const ofBase = group === changes ? await accept(base, []) : undefined;
      if (ofBase)
        for (const change of clean) reasons.set(change, `${reason}\nIt also fails on the base, with no change merged.`);
      if (ofBase) return;
      await bisect(clean.slice(0, clean.length >> 1));
      await bisect(clean.slice(clean.length >> 1));
    };

    const resolved = async (
      change: Change,
      { files, commit }: MergeOutcome["conflicts"][number],
    ): Promise<MergeOutcome> => {
      const tree = await inside<Tree>(() => open({ base: { commit } }));
      const prompt = `Two changes were merged here, and conflict in these files:\n${JSON.stringify(files)}\nResolve each conflict so that both changes do what they set out to. Remove git's markers, and change nothing else.`;
      await inside(() => tree.agent(prompt, { label: "resolve" }));
      const made = await inside<Change | null>(() => tree.change());
      return step([change], { onto, resolved: { from: commit, commit: made?.commit ?? commit, files } });
    };

    try {
      await bisect(changes);
      // What one of these conflicted with may have been rejected since.
      for (const change of conflicted) {
        let outcome = await step([change], { onto });
        let why = "";
        if (outcome.conflicts[0] && resolve) {
          outcome = await resolved(change, outcome.conflicts[0]).catch((error) => {
            why = `, and the agent that was to resolve that failed: ${error.message}`;
            return outcome;
          });
        }
        const [conflict] = outcome.conflicts;
        const reason = conflict
          ? `it conflicts in ${conflict.files.join(", ")}${why}`
          : await accept(outcome.commit, [change]);
        if (reason) reasons.set(change, reason);
      }
      return {
        change: onto === base ? null : await inside(() => start("change", { base, commit: onto }, undefined)),
        merged: changes.filter((change) => merged.has(change)),
        rejected: changes.flatMap((change) => (reasons.has(change) ? { change, reason: reasons.get(change) } : [])),
      };
    } finally {
      kernel.join(here, place);
    }
  };

  const slim = (change: unknown): unknown =>
    change && { base: (change as Change).base, commit: (change as Change).commit };
  const remember = (key: unknown, more: object, verb: string): Promise<unknown> =>
    start("state", { key, ...more }, { label: `${verb} ${key}` });
  return {
    worktree: open,
    merge,
    publish: (change: unknown, options: unknown) => start("publish", { change: slim(change) }, options),
    comment: (number: unknown, body: unknown, options?: unknown) => start("comment", { number, body }, options),
    review: (number: unknown, options: unknown) => start("review", { number }, options),
    state: {
      get: (key: unknown) => remember(key, {}, "get").then((value) => value ?? undefined),
      set: (key: unknown, value: unknown) =>
        remember(key, { sets: true, value: kernel.copy(value, "what was passed to state.set()") }, "set").then(
          () => undefined,
        ),
    },
  };
}
