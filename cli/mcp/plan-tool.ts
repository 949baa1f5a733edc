import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as z from "zod";
import { boundText, SLUG } from "../../guest/dialects/spec/index.js";
import { DEFAULT_PROVIDER } from "../../guest/providers/index.js";
import { planWorkflow } from "../planner/plan.js";
import { providerPlanner } from "../planner/provider.js";
import { withProjectProfiles } from "../workflows/profiles.js";
import { addTool, projectDir } from "./tool.js";
import { agentProfiles, profileOptions } from "./workflow-input.js";

export function addPlanTool(server: McpServer): void {
  addTool(server, "workflow_plan", {
    description:
      "Have one read-only agent turn a request into a checked WorkflowSpec. It saves and runs nothing: show the user the plan, save the spec as a .json file, and pass that and agentProfiles to workflow_run.",
    input: {
      request: z.string().describe("What the workflow should do"),
      agentProfiles,
      provider: z.string().default(DEFAULT_PROVIDER).describe("Who plans"),
      model: z.string().optional(),
    },
    async run(given, signal) {
      const dir = projectDir(given.cwd);
      const asked = { ...profileOptions(given), provider: given.provider, forceModel: given.model };
      const { agentProfiles: known = { worker: {} }, ...options } = await withProjectProfiles(asked, dir);
      const profiles = Object.keys(known).filter((name) => SLUG.test(name));
      const planner = providerPlanner(dir, { ...options, refuseWrites: true }, profiles, signal);
      const { spec, agentCalls, warnings } = await planWorkflow(given.request, profiles, planner);
      return { spec, agentProfiles: profiles, cost: boundText(agentCalls), warnings };
    },
  });
}
