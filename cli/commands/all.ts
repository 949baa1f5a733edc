import type { Command } from "commander";
import { addUnsupportedCommands } from "../support/unsupported.js";
import { addExecCommand } from "./agents/exec.js";
import { addInspectCommand, addListCommands } from "./agents/inspect.js";
import { addLogsCommand } from "./agents/logs.js";
import { addRunCommand } from "./agents/run.js";
import { addCompletionCommands } from "./completion.js";
import { addDaemonCommands } from "./daemon.js";
import { addDoctorCommand } from "./doctor.js";
import { addImageCommands } from "./images.js";
import { addInitCommand } from "./init.js";
import { addOtherNames } from "./other-names.js";
import { addNotifyCommands } from "./project/notify.js";
import { addProjectCommands } from "./project/project.js";
import { addConfigCommand } from "./project/up.js";
import { addFileCommands } from "./sandboxes/files.js";
import { addSandboxCommands } from "./sandboxes/sandboxes.js";
import { addSchedulerCommands } from "./scheduler/scheduler.js";
import { addUsageCommand } from "./usage.js";
import { addViewCommands } from "./views.js";
import { addWorkerCommand } from "./worker.js";
import { addWorkflowCommands } from "./workflow/workflow.js";

/** In the order of `--help`. */
export const GROUPS: ((program: Command) => void)[] = [
  addInitCommand,
  addConfigCommand,
  addProjectCommands,
  addListCommands,
  addRunCommand,
  addExecCommand,
  addLogsCommand,
  addInspectCommand,
  addSandboxCommands,
  addFileCommands,
  addImageCommands,
  addSchedulerCommands,
  addNotifyCommands,
  addWorkflowCommands,
  addViewCommands,
  addUsageCommand,
  addWorkerCommand,
  addDaemonCommands,
  addDoctorCommand,
  addCompletionCommands,
  addUnsupportedCommands,
  addOtherNames,
];
