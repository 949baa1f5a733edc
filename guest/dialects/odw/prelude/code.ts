import type { Kernel, ScriptRunner } from "../../../workflow/script/kernel.js";
import { recordedGlobals } from "../../clock-prelude.js";
import { inLanes } from "../../lanes.js";
import { makeLoop } from "../../loop-prelude.js";
import { makeTool } from "../../tool-prelude.js";
import type { Ask } from "../answers.js";
import { makeAgent } from "./agent.js";
import { makeBase, type OdwConfig } from "./base.js";
import { makeContext } from "./context.js";
import { makePipeline } from "./pipeline.js";
import { makeRunner } from "./runner.js";
import { makeSteps } from "./steps.js";

export const GLOBALS = [
  ..."__exported agent parallel pipeline loop tool workflow phase log context args cwd runId artifactsDir".split(" "),
  ..."signal setTimeout clearTimeout console Date Math".split(" "),
];

const PARTS = {
  makeBase,
  makeAgent,
  makePipeline,
  makeSteps,
  makeContext,
  makeRunner,
  makeTool,
  makeLoop,
  inLanes,
  recordedGlobals,
};

function assemble(given: Kernel, config: OdwConfig, ask: Ask, parts: typeof PARTS): ScriptRunner {
  const kernel: Kernel = {
    ...given,
    // In this format even a misspelt name fails only its own item.
    branchFailed: (place, error, handled) =>
      given.branchFailed(
        place,
        error instanceof ReferenceError ? Object.assign(new Error(error.message), { stack: error.stack }) : error,
        handled,
      ),
  };
  const base = parts.makeBase(kernel, config, ask);
  const common = { ...parts.recordedGlobals(kernel.read), console: new Proxy({}, { get: () => () => {} }) };
  const { agent, settled } = parts.makeAgent(base, common);
  const pipeline = parts.makePipeline(base, agent, parts.inLanes);
  const globals = { ...common, agent, pipeline, ...parts.makeSteps(base, agent, parts.makeTool, parts.makeLoop) };
  return parts.makeRunner(base, { globals, context: parts.makeContext(base), settled });
}

export function preludeCode(): string {
  const parts = Object.entries(PARTS).map(([name, part]) => `${name}: ${part}`);
  return `(kernel, config, ask) => (${assemble})(kernel, config, ask, {${parts}})`;
}
