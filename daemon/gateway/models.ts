import { upstreamIn } from "../../guest/meter/index.js";
import type { Completion, CompletionRequest, CompletionSetting } from "../../guest/providers/llm/index.js";
import { completeWith } from "../../guest/providers/llm/index.js";
import { declaredEnvOf } from "../compose/deployment.js";
import { limitMsOf } from "../compose/time-limits.js";
import type { Store } from "../store/store.js";

/** An agent's model services. Looked up for each request, so that `up` with a new key reaches running sandboxes. */
export function modelSettingOf(store: Store, project: string, agent: string): CompletionSetting {
  const deployment = store.projects.known(project);
  const declared = declaredEnvOf(deployment, agent);
  const stored = store.projects.credentials(project);
  return {
    upstreamOf: (protocol) => upstreamIn(protocol, [declared, stored], process.env),
    env: { LLM_MODEL: deployment.settings.defaultModel, ...stored, ...declared },
  };
}

/** One completion with an agent's keys, for `scheduler.llm` and the SDK's `llm`. */
export async function complete(
  store: Store,
  { project, agent }: { project: string; agent: string },
  request: CompletionRequest,
  signal?: AbortSignal,
): Promise<Completion> {
  const timeoutMs = request.timeoutMs || limitMsOf(store.projects.known(project), "LLM_TIMEOUT");
  return completeWith({ ...request, timeoutMs }, { ...modelSettingOf(store, project, agent), signal });
}
