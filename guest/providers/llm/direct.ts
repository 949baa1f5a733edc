// The SDK's `llm` outside a sandbox, with this process's own keys. It is a bundle apart, loaded when it is first used.
import { hostAccount } from "../../meter/index.js";
import { upstreamIn } from "../../meter/protocols.js";
import { type Completion, type CompletionRequest, completeWith } from "./completion.js";

export function complete(request: CompletionRequest): Promise<Completion> {
  return completeWith(request, {
    account: hostAccount(""),
    env: process.env,
    upstreamOf: (protocol) => upstreamIn(protocol, [process.env]),
  });
}
