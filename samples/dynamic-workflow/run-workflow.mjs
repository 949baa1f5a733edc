// Runs in the sandbox. The daemon provides the SDK, so the image installs nothing.
import { fileURLToPath } from "node:url";
import { workflowFile } from "agent-compose";

const { resumeRunId, ...args } = JSON.parse(process.env.PAYLOAD ?? "{}");
const file = fileURLToPath(new URL("workflows/incident-investigation.js", import.meta.url));

try {
  const run = await workflowFile(file, {
    args: Object.keys(args).length > 0 ? args : undefined,
    resumeRunId,
    concurrency: 4,
  });
  const { hypothesisCount, followUpCount, report } = run.result;
  const calls = run.agents.map(({ label, phase, status }) => ({ label, phase, status }));
  const { runId, agentCount, failedCount } = run;
  console.log(JSON.stringify({ runId, agentCount, failedCount, hypothesisCount, followUpCount, calls, report }));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
