import { rmSync } from "node:fs";
import { extname, join } from "node:path";
import { SAVED_FOLDER } from "../../guest/dialects/index.js";
import { loadValue, noteOutputs } from "../../guest/journal/index.js";
import { oneLine, UserError } from "../../guest/support/index.js";
import { newestOf, type RunLocation } from "../runs/locations.js";
import { RunHandle } from "../runs/run-handle.js";
import { scaffold } from "../support/scaffold.js";

export interface Saved {
  name: string;
  workflowPath: string;
  skillPath: string;
  testPath?: string;
}

const ENDINGS = [".js", ".ts", ".json"];

/** Puts the script that a run ran into the project at `dir`, with a skill that tells agents of it. */
export async function saveWorkflow(runId: string, dir: string, given?: string): Promise<Saved> {
  const handle = RunHandle.find(runId);
  const { header, meta, dialect } = await handle.read();
  if (!header?.script || !meta) throw new UserError(`${runId} loaded no script, so there is nothing to save`);
  if (header.masked?.includes("script"))
    throw new UserError(`the script of ${runId} held a secret, which was not stored: copy its file instead`);
  const name = (given ?? meta.name)
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-/, "")
    .slice(0, 64)
    .replace(/-$/, "");
  if (!name) throw new UserError("--name needs a Latin letter or a digit");

  const ending = dialect === "spec" ? ".json" : /ts$/.test(extname(header.file ?? "")) ? ".ts" : ".js";
  // Only its folder makes a script one of Claude Code's.
  const stem = dialect === "claude" ? `.claude/workflows/${name}` : `${SAVED_FOLDER}/${name}.workflow`;
  const [workflow, skill] = [stem + ending, `.agents/skills/${name}/SKILL.md`];
  const instructions = [
    `---\nname: ${name}\ndescription: ${JSON.stringify(oneLine(meta.description))}\n---`,
    "Run this workflow from the project's folder. Add `--args JSON` to pass it arguments.",
    `\`\`\`sh\nagent-compose workflow run ${workflow}\n\`\`\`\n`,
  ];
  const script = String(loadValue(handle.location.dir, header.script));
  scaffold(dir, { [workflow]: script, [skill]: instructions.join("\n\n") }, true);
  for (const other of ENDINGS) if (other !== ending) rmSync(join(dir, stem + other), { force: true });
  noteSaved(handle.location, [join(dir, workflow), join(dir, skill)]);
  return { name, workflowPath: join(dir, workflow), skillPath: join(dir, skill) };
}

/** What was saved of a run is no change to the code that it is about. */
export function noteSaved(location: RunLocation, paths: string[]): void {
  if (!location.owner) noteOutputs(newestOf(location).dir, paths);
}
