import type { Kernel, Position } from "../workflow/script/kernel.js";

export interface Round {
  loopId: string;
  label: string;
  roundIndex: number;
  roundNumber: number;
  agentId(suffix?: string): string;
  toolId(suffix?: string): string;
}

interface LoopInput {
  label?: unknown;
  initialState?: unknown;
  options?: { maxRounds?: unknown; failureMode?: unknown; timeoutMs?: unknown };
  run?: (state: unknown, context: object) => unknown;
}

/** `members` gives the dialect's own part of a round's context, such as its `agent`. */
export type Loop = (input: LoopInput | undefined, members: (round: Round) => object) => Promise<unknown>;

/** `loop()`, for every dialect that has it. It is sent into QuickJS as its own text, and can use nothing outside itself. */
export function makeLoop(kernel: Kernel): Loop {
  const misuse = (message: string): never => kernel.fault(new TypeError(`loop(): ${message}`));
  const coded = (code: string, message: string): Error => Object.assign(new Error(message), { code });

  return async (input, members) => {
    const { label, run, options: { maxRounds, failureMode = "throw", timeoutMs } = {} } = input ?? {};
    if (typeof label !== "string" || !label.trim()) return misuse("label must be text that is not blank");
    if (typeof run !== "function") return misuse("run must be a function");
    if (input?.initialState === undefined) return misuse("initialState is required");
    if (!Number.isInteger(maxRounds) || Number(maxRounds) < 1)
      return misuse("options.maxRounds must be a whole number from 1");
    if (failureMode !== "throw" && failureMode !== "settled")
      return misuse('options.failureMode must be "throw" or "settled"');
    if (timeoutMs !== undefined && !(Number(timeoutMs) > 0))
      return misuse("options.timeoutMs must be a positive number");

    const loopId = label
      .toLowerCase()
      .replace(/[^a-z0-9_.:-]+/g, "-")
      .replace(/^-+|-+$/g, "");
    const repeat = kernel.count(`loop:${loopId}`);
    const here = kernel.here();
    let place: Position = here;
    let state = kernel.copy(input.initialState, "the loop's state");
    let roundsCompleted = 0;
    const signal = { aborted: false };
    let expire = (): void => {};
    const expired = new Promise<never>((_resolve, reject) => {
      expire = () => {
        signal.aborted = true;
        kernel.cancel(place);
        reject(coded("WORKFLOW_TIMEOUT", `the loop "${label}" did not finish within ${timeoutMs} ms`));
      };
    });
    const clearTimer = timeoutMs === undefined ? undefined : kernel.timer(Number(timeoutMs), expire);

    const playRound = async (roundNumber: number): Promise<boolean> => {
      const round: Round = {
        loopId,
        label,
        roundIndex: roundNumber - 1,
        roundNumber,
        agentId: (suffix) => `${loopId}:round-${roundNumber}${suffix ? `:${suffix}` : ""}`,
        toolId: (suffix = "tool") => `${loopId}-round-${roundNumber}-tool-${suffix}`,
      };
      const sleep = async (ms: number): Promise<void> => void (await kernel.call("sleep", { ms }, {}));
      place = kernel.open(here, `loop${repeat ? `#${repeat + 1}` : ""}:${loopId}:round:${roundNumber}`, place);
      const context = { ...round, signal, sleep, ...members(round) };
      const played = kernel.within(place, async () => run(kernel.copy(state, "the loop's state"), context));
      const outcome = (await Promise.race([played, expired])) as { done?: unknown; nextState?: unknown } | undefined;
      if (typeof outcome?.done !== "boolean" || outcome.nextState === undefined) {
        throw coded("WORKFLOW_FAILED", `round ${roundNumber} of the loop "${label}" must return { done, nextState }`);
      }
      state = kernel.copy(outcome.nextState, "the loop's state");
      return outcome.done;
    };
    const settled = (status: string, error?: object): object => ({
      ok: !error,
      status,
      label,
      loopId,
      roundsCompleted,
      finalState: state,
      error,
    });

    let status = "failed";
    try {
      while (roundsCompleted < Number(maxRounds)) {
        if (await playRound(++roundsCompleted)) return failureMode === "settled" ? settled("succeeded") : state;
      }
      status = "max_rounds";
      throw coded("WORKFLOW_FAILED", `the loop "${label}" used up its ${maxRounds} rounds`);
    } catch (error) {
      if (failureMode === "throw") throw error;
      kernel.branchFailed(place, error, true);
      const { name = "Error", message = `${error}`, code } = Object(error);
      return settled(signal.aborted ? "timed_out" : status, { name, message, code });
    } finally {
      clearTimer?.();
      kernel.join(here, place);
      here.scope.failedCall ||= failureMode === "throw" && place.scope.failedCall;
    }
  };
}
