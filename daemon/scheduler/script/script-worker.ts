// A thread that runs one scheduler script. It blocks on the daemon's answers, so that the daemon never has to.
import { parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { messageOf } from "../../../guest/support/errors.js";
import type { Json } from "../../../guest/support/json.js";
import { evaluateScript, registrationsOf } from "./evaluate.js";
import type { Action, Answer } from "./prelude.js";
import type { WorkerInput, WorkerMessage } from "./thread.js";

const { source, entry, answers, answered } = workerData as WorkerInput;
const post = (message: WorkerMessage): void => parentPort?.postMessage(message);

function act(action: Action): Json | undefined {
  Atomics.store(answered, 0, 0);
  post({ action });
  Atomics.wait(answered, 0, 0);
  const answer = receiveMessageOnPort(answers)?.message as Answer;
  if ("error" in answer) throw new Error(answer.error);
  return answer.value;
}

try {
  post({ done: entry ? await evaluateScript(source, entry, act) : { triggers: await registrationsOf(source) } });
} catch (error) {
  post({ error: messageOf(error) });
}
