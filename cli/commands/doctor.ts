import type { Command } from "commander";
import { type GlobalOptions, onRun } from "../command.js";

export function addDoctorCommand(program: Command): void {
  onRun(
    program
      .command("doctor [provider...]")
      .description("check Node, Docker, the guest image, the home and the providers, and say how to mend each problem"),
    "doctor claude",
    async (options: GlobalOptions, providers: string[]) =>
      (await import("../actions/doctor.js")).doctor(providers, options),
  );
}
