// The SDK's `llm` outside a sandbox, with this process's own keys. It is a bundle apart, loaded when it is first used.
import { type Account, addToHostLedger, DEFAULT_BACK_OFF_MS, loadPricer } from "../../meter/index.js";
import { upstreamIn } from "../../meter/protocols.js";
import { type Completion, type CompletionRequest, completeWith } from "./completion.js";

export function complete(request: CompletionRequest): Promise<Completion> {
  const account: Account = {
    pricer: () => loadPricer(undefined),
    backOffMs: DEFAULT_BACK_OFF_MS,
    record: ({ usage, model = "" }) => usage && addToHostLedger({ workflow: "", model, usage }),
  };
  return completeWith(request, {
    account,
    env: process.env,
    upstreamOf: (protocol) => upstreamIn(protocol, [process.env]),
  });
}
