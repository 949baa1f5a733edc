import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as z from "zod";
import { messageOf, readText, sha256 } from "../../guest/support/index.js";
import { declaredAgents } from "../compat/cwf.js";
import { isAllowed } from "../workflows/allowances.js";
import { withProjectProfiles } from "../workflows/profiles.js";
import { saveWorkflow } from "../workflows/save.js";
import { type Validation, validateWorkflow } from "../workflows/validate.js";
import { riskOf } from "./approvals.js";
import { LIST_PAGE, note, pageOf } from "./pages.js";
import { addTool, cursor, ofRun, projectDir } from "./tool.js";
import { ofWorkflow, profileOptions } from "./workflow-input.js";

const hashOf = ({ file }: Validation): string => sha256(readText(file, "the workflow file"));

export function addFileTools(server: McpServer): void {
  addTool(server, "workflow_validate", {
    description: "Check a workflow file without running it. An error names its line and column.",
    readOnly: true,
    input: ofWorkflow,
    async run(given) {
      const [dir, options] = [projectDir(given.cwd), profileOptions(given)];
      const checked = await validateWorkflow(given.workflowPath, { dir, options }).catch(messageOf);
      if (typeof checked === "string") return { ok: false, errors: [checked], warnings: [] };
      const { meta, dialect, summary, warnings } = checked;
      const said = { errors: [], warnings: warnings.slice(0, LIST_PAGE) };
      return { ok: true, name: meta.name, dialect, summary, hash: hashOf(checked), ...said };
    },
  });
  addTool(server, "workflow_preview", {
    description: "What a workflow declares: its phases, its agents where it names them, and whether it can write.",
    readOnly: true,
    input: { ...ofWorkflow, cursor },
    async run(given) {
      const [dir, options] = [projectDir(given.cwd), profileOptions(given)];
      const checked = await validateWorkflow(given.workflowPath, {
        dir,
        options,
      });
      const { file, meta, summary } = checked;
      const all = checked.dialect === "spec" ? await withProjectProfiles(options, dir) : options;
      const risk = await riskOf({ file, workspace: dir, options: all });
      const { items, nextCursor } = pageOf(meta.phases ?? [], given.cursor);
      const phases = items.map(({ title, detail }) => ({ id: title, title, detail: note(detail) }));
      return {
        ...{ name: meta.name, description: note(meta.description), summary, hash: hashOf(checked) },
        ...{ writes: risk.writes, needsApproval: risk.writes.length > 0 && !isAllowed(risk.hash) },
        ...(declaredAgents(checked, (agents) => pageOf(agents, given.cursor)) ?? { phases, nextCursor }),
      };
    },
  });
  addTool(server, "workflow_save", {
    description: "Keep the script that a run ran in the project, with a skill for it, over any saved one of that name.",
    input: { ...ofRun, name: z.string() },
    run: ({ runId, name, cwd }) => saveWorkflow(runId, projectDir(cwd), name),
  });
}
