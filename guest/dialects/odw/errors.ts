import { UserError } from "../../support/errors.js";

/** By exit code, the codes of errors that lead to it. Those in lower case are the engine's. */
const CODES: Record<number, RegExp> = {
  2: /^(CLI_USAGE_ERROR|CONFIG_VALIDATION_ERROR|PROFILE_(FILE_INVALID|VALIDATION_ERROR))$/,
  3: /^(WORKFLOW_(PARSE|VALIDATION|DEFINITION|DUPLICATE|INVALID|INPUT|RECURSION|MAX_DEPTH|DISCOVERY|RESUME)|TOOL_DEFINITION|PROVIDER_(ALIAS|REFERENCE))_/,
  4: /^(PROVIDER_UNAVAILABLE|(WORKFLOW_(TARGET|FILE)|PROFILE|PROFILE_FILE)_NOT_FOUND|auth|unknown-model|missing-program)$/,
  6: /^((USER|TOOL|WORKFLOW)_CANCELLED|aborted)$/,
  7: /^(PROCESS|WORKFLOW|TOOL)_TIMEOUT$/,
  8: /^ARTIFACT_WRITE_FAILED$/,
  9: /SECURITY_POLICY_VIOLATION$/,
  5: /^(SHARED_AGENT|CONTEXT|THINKING_EFFORT|MODEL|WORKFLOW_RESULT)_/,
};

/** Open Dynamic Workflow's exit code for the error that a run ended with. */
export function exitCodeOf({ code = "", name }: { code?: string; name?: string }): number {
  if (name === "SyntaxError" && !code) return 3;
  // A shared agent's breach of the policy fits two.
  return Number(Object.entries(CODES).findLast(([, pattern]) => pattern.test(code))?.[0] ?? 1);
}

export class OdwError extends UserError {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message, exitCodeOf({ code }));
  }
}
