import { upstreamIn } from "../../guest/meter/index.js";
import type { Completion, CompletionRequest, CompletionSetting } from "../../guest/providers/llm/index.js";
import { completeWith } from "../../guest/providers/llm/index.js";
import { EXTRA_CA } from "../compose/credentials.js";
import { declaredEnvOf } from "../compose/deployment.js";
import { limitMsOf } from "../compose/time-limits.js";
import type { Payer } from "../store/ledger.js";
import type { Store } from "../store/store.js";
import { accountOf } from "./account.js";

/** An agent's model services. Looked up for each request, so that `up` with a new key reaches running sandboxes. */
export function modelSettingOf(
  store: Store,
  project: string,
  agent: string,
): Pick<CompletionSetting, "upstreamOf" | "env"> {
  const deployment = store.projects.known(project);
  const declared = declaredEnvOf(deployment, agent);
  const stored = store.projects.credentials(project);
  return {
    upstreamOf(protocol) {
      const upstream = upstreamIn(protocol, [declared, stored], process.env);
      return upstream && { ...upstream, ca: stored[EXTRA_CA] };
    },
    env: { LLM_MODEL: deployment.settings.defaultModel, ...stored, ...declared },
  };
}

/** One completion with an agent's keys, for `scheduler.llm` and the SDK's `llm`. */
export async function complete(
  store: Store,
  payer: Payer,
  request: CompletionRequest,
  signal?: AbortSignal,
): Promise<Completion> {
  const timeoutMs = request.timeoutMs || limitMsOf(store.projects.known(payer.project), "LLM_TIMEOUT");
  return completeWith(
    { ...request, timeoutMs },
    {
      ...modelSettingOf(store, payer.project, payer.agent),
      account: accountOf(store, payer),
      signal,
    },
  );
}
