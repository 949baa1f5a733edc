import { readScript, readWithCompanions } from "../../guest/dialects/index.js";
import type { Meta } from "../../guest/journal/index.js";
import type { Json } from "../../guest/support/index.js";
import { readText } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import { type Estimate, estimateRun } from "../runs/estimate.js";
import { withProjectProfiles } from "./profiles.js";
import { findWorkflow } from "./target.js";

export interface ValidateRequest {
  /** The project's folder. */
  dir: string;
  options?: RunOptions;
  /** With these, a WorkflowSpec's bound counts the lists in them. */
  args?: Json;
  composeFile?: string;
}

/** A dialect adds facts of its own, such as a WorkflowSpec's `agentCalls`. */
export interface Validation {
  valid: true;
  file: string;
  dialect: string;
  meta: Meta;
  warnings: string[];
  summary?: string;
  estimate?: Estimate;
}

/** Checks a workflow and the children that it names, and makes no call. It throws if one must not run. */
export async function validateWorkflow(given: string, request: ValidateRequest): Promise<Validation> {
  const { dir, args, composeFile, options: asked = {} } = request;
  const target = await findWorkflow(given, dir, asked);
  const { file } = target;
  const options = target.dialect === "spec" ? await withProjectProfiles(asked, dir, composeFile) : asked;
  const source = { file, text: readText(file, "the workflow file") };
  const script = await readScript(source, { roots: [dir], options, file, args }, options.dialect);
  if (script.children.length > 0) await readWithCompanions(file, dir, options);
  const { meta, dialect, warnings = [], summary, facts } = script;
  return {
    valid: true,
    file,
    dialect: dialect.name,
    meta,
    warnings,
    summary,
    estimate: estimateRun(meta.name, file),
    ...facts,
  };
}
