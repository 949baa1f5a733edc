// A thread that runs one scheduler script. It blocks on the daemon's answers, so that the daemon never has to.
import { parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import type { Json } from "../../../guest/support/index.js";
import { messageOf } from "../../../guest/support/index.js";
import { evaluateScript, registrationsOf } from "./evaluate.js";
import type { Action } from "./prelude.js";
import { ScriptClock } from "./script-clock.js";
import type { WorkerInput, WorkerMessage, WorkerReply } from "./thread.js";

const { source, entry, answers, answered, firstClock } = workerData as WorkerInput;
const clock = new ScriptClock();
clock.replay(firstClock);
const post = (message: WorkerMessage): void => parentPort?.postMessage(message);

function act(action: Action): Json | undefined {
  Atomics.store(answered, 0, 0);
  post({ action: { ...action, clock: clock.take() } });
  Atomics.wait(answered, 0, 0);
  const { answer, nextClock } = (receiveMessageOnPort(answers) as { message: WorkerReply }).message;
  clock.replay(nextClock);
  if ("error" in answer) throw new Error(answer.error);
  return answer.value;
}

try {
  post({
    done: entry
      ? await evaluateScript(source, entry, act, () => clock.now())
      : { triggers: await registrationsOf(source) },
  });
} catch (error) {
  post({ error: messageOf(error) });
}
