import { CommanderError } from "commander";
import { codeOf, messageOf, UserError } from "../guest/support/errors.js";
import { plain } from "../guest/support/text.js";
import { makeProgram } from "./program.js";

// A reader that has gone, as `head` does, is no reason to abandon a run that is being paid for.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (codeOf(error) !== "EPIPE" && codeOf(error) !== "EIO") throw error;
  });
}

makeProgram(process.argv[2])
  .parseAsync()
  .catch((error: unknown) => {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 || error.code === "commander.help" ? 0 : 2;
      return;
    }
    const stack = process.env.AGENT_COMPOSE_DEBUG && error instanceof Error ? error.stack : undefined;
    process.stderr.write(`${plain(stack ?? messageOf(error)).replace(/^(?=\S)/, "error: ")}\n`);
    process.exitCode = error instanceof UserError ? error.exitCode : 1;
  });
