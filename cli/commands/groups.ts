import type { Command } from "commander";
import type { Groups } from "../support/groups.js";

const HEADINGS = {
  "To begin with:": "workflow init doctor",
  "Projects:": "up down config scheduler pulls ui usage notify project agent ls inspect",
  "Agents and sandboxes:": "run exec logs ps stop resume rm files cp sandbox",
  "Images:": "build pull images rmi image",
  "The daemon and the team:": "status daemon token backup restore worker",
  "Other:": "mcp completion link version",
};

/** Sorts the commands of `--help` under their headings. */
export function addHeadings(program: Command): void {
  const names = Object.entries(HEADINGS).flatMap(([heading, words]) =>
    words.split(" ").map((name) => ({ name, heading })),
  );
  const placeOf = (command: Command): number => names.findIndex(({ name }) => name === command.name());
  for (const command of program.commands) command.helpGroup(names[placeOf(command)]?.heading ?? "Other:");
  (program.commands as Command[]).sort((a, b) => (placeOf(a) + 1 || names.length) - (placeOf(b) + 1 || names.length));
  program.commandsGroup("Other:").helpCommand(true);
}

export const GROUPS: Groups = [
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
  ["pulls", async () => (await import("./project/pulls.js")).addPullsCommand],
  ["token", async () => (await import("./tokens.js")).addTokenCommands],
  ["backup restore", async () => (await import("./backup.js")).addBackupCommands],
  ["usage", async () => (await import("./usage.js")).addUsageCommand],
  ["worker", async () => (await import("./worker.js")).addWorkerCommand],
  ["daemon status version", async () => (await import("./daemon.js")).addDaemonCommands],
  ["doctor", async () => (await import("./doctor.js")).addDoctorCommand],
  ["", async () => (await import("./completion.js")).addCompletionCommands],
  ["", async () => (await import("../support/unsupported.js")).addUnsupportedCommands],
  ["", async () => (await import("./other-names.js")).addOtherNames],
];
