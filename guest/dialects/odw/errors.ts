import { UserError } from "../../support/errors.js";

const EXIT_CODES: Record<string, number> = {
  CONFIG_INVALID: 2,
  VALIDATION_FAILED: 3,
  PROFILE_NOT_FOUND: 4,
  WORKFLOW_NOT_FOUND: 4,
  PROVIDER_UNAVAILABLE: 4,
  auth: 4,
  "unknown-model": 4,
  "missing-program": 4,
  INVALID_ARGUMENT: 5,
  SHARED_AGENT_NOT_FOUND: 5,
  SHARED_AGENT_CONTEXT_VALIDATION_FAILED: 5,
  SHARED_AGENT_RUNTIME_FAILED: 5,
  aborted: 6,
  WORKFLOW_TIMEOUT: 7,
  SECURITY_POLICY_VIOLATION: 9,
};

/** Open Dynamic Workflow's exit code for the error that a run ended with. */
export function exitCodeOf({ code = "", name }: { code?: string; name?: string }): number {
  return name === "SyntaxError" && !code ? 3 : (EXIT_CODES[code] ?? 1);
}

export class OdwError extends UserError {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message, exitCodeOf({ code }));
  }
}
