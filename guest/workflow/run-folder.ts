import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ControlServer } from "../journal/control.js";
import {
  carryMasked,
  claimSuccession,
  failureOf,
  findRunDir,
  runModes,
  runsDirOf,
  storeMasked,
  writeFingerprints,
} from "../journal/index.js";
import { linkFromHome } from "../journal/location.js";
import { JournalWriter } from "../journal/writer.js";
import { EXIT, UserError } from "../support/index.js";
import type { RunFolder } from "./recorder.js";
import type { RunInputs } from "./run-inputs.js";

/** Makes a run's folder, with all that it carries over, and has `open` begin its journal. If this throws, no run exists. */
export async function inNewRunFolder<Opened>(
  { request: { runId, stateRoot, options }, earlier, carriedValues, secrets }: RunInputs,
  open: (folder: RunFolder) => Promise<Opened>,
): Promise<[Opened, ControlServer]> {
  const runsDir = runsDirOf(stateRoot);
  const dir = join(runsDir, runId);
  if (existsSync(dir) || findRunDir(runId)) throw new UserError(`the run id ${runId} is taken: choose another`);
  let controls: ControlServer | undefined;
  let isMade = false;
  try {
    mkdirSync(runsDir, { recursive: true, mode: runModes().folder });
    mkdirSync(dir);
    isMade = true;
    // Listening comes first: a journal with no end and no socket must mean that the engine is gone.
    controls = await ControlServer.listen(dir);
    // A rehearsal does not take a real run's place in its chain.
    if (earlier && (!options.mock || earlier.run.header?.options.mock)) await claimSuccession(earlier.dir, dir);
    if (earlier) for (const value of carriedValues) carryMasked(earlier.dir, dir, value);
    writeFingerprints(dir, secrets, earlier?.dir);
    linkFromHome(dir);
    const opened = await open({
      dir,
      codeDir: dir,
      store: (value) => storeMasked(dir, value, secrets),
      startJournal: (opening) => new JournalWriter(dir, opening, secrets),
      makeReportFolder: (path) => void mkdirSync(path, { recursive: true }),
    });
    return [opened, controls];
  } catch (error) {
    controls?.close();
    if (isMade) rmSync(dir, { recursive: true, force: true });
    throw error instanceof UserError
      ? error
      : new UserError(`cannot store the run in ${runsDir}: ${failureOf(error).message}`, EXIT.failed);
  }
}
