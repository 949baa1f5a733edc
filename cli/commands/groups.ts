import type { Command } from "commander";

type AddCommands = (program: Command) => void;

/** In the order of `--help`, each with the first words that need no other group. */
const GROUPS: [words: string, load: () => Promise<AddCommands>][] = [
  ["init", async () => (await import("./init.js")).addInitCommand],
  ["config", async () => (await import("./project/up.js")).addConfigCommand],
  ["project up down", async () => (await import("./project/project.js")).addProjectCommands],
  ["agent ls", async () => (await import("./agents/inspect.js")).addListCommands],
  ["run", async () => (await import("./agents/run.js")).addRunCommand],
  ["exec", async () => (await import("./agents/exec.js")).addExecCommand],
  ["logs", async () => (await import("./agents/logs.js")).addLogsCommand],
  ["inspect", async () => (await import("./agents/inspect.js")).addInspectCommand],
  ["sandbox ps stop resume rm", async () => (await import("./sandboxes/sandboxes.js")).addSandboxCommands],
  ["files cp", async () => (await import("./sandboxes/files.js")).addFileCommands],
  ["image build pull images rmi", async () => (await import("./images.js")).addImageCommands],
  ["scheduler", async () => (await import("./scheduler/scheduler.js")).addSchedulerCommands],
  ["notify", async () => (await import("./project/notify.js")).addNotifyCommands],
  ["workflow", async () => (await import("./workflow/workflow.js")).addWorkflowCommands],
  ["ui mcp", async () => (await import("./views.js")).addViewCommands],
  ["usage", async () => (await import("./usage.js")).addUsageCommand],
  ["worker", async () => (await import("./worker.js")).addWorkerCommand],
  ["daemon status version", async () => (await import("./daemon.js")).addDaemonCommands],
  ["doctor", async () => (await import("./doctor.js")).addDoctorCommand],
  ["", async () => (await import("./completion.js")).addCompletionCommands],
  ["", async () => (await import("../support/unsupported.js")).addUnsupportedCommands],
  ["", async () => (await import("./other-names.js")).addOtherNames],
];

/** Loading them all takes longer than most commands do, so that is left to help, completion and mistakes. */
export function groupsFor(firstWord: string | undefined): Promise<AddCommands[]> {
  const own = GROUPS.filter(([words]) => firstWord && words.split(" ").includes(firstWord));
  return Promise.all((own.length > 0 ? own : GROUPS).map(([, load]) => load()));
}
