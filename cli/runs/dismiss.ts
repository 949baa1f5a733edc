import { existsSync } from "node:fs";
import { findRepository } from "../../guest/code/index.js";
import type { RunState } from "../../guest/journal/index.js";
import type { Finding } from "../../guest/reviews/index.js";
import { DISMISSED_KEY, dismissedIn, reviewOf, withDismissed } from "../../guest/reviews/index.js";
import { didYouMean, UserError } from "../../guest/support/index.js";
import { fileMemory, type MemoryStore, memoryKeyOf, readState, updateState } from "../../guest/workflow/index.js";
import { type Client, inProject } from "../link/client.js";
import { daemon } from "../link/connection.js";
import { type RunLocation, stateRootOf } from "./locations.js";

/** A run's finding, by its id or by a start of it that no other has. */
export function findingOf({ runId, dir }: RunLocation, run: RunState, name: string): Finding & { id: string } {
  const review = reviewOf(dir, run);
  if (!review) throw new UserError(`${runId} has made no review`);
  const all = [...review.findings, ...review.dismissed].filter(
    (one): one is Finding & { id: string } => one.id !== undefined,
  );
  const [found, another] = all.filter(({ id }) => id.startsWith(name.trim().toLowerCase()));
  if (another) throw new UserError(`"${name}" could be more than one finding: ${found?.id} or ${another.id}`);
  if (!found)
    throw new UserError(
      `${runId} has no finding "${name}". Its report has their ids.${didYouMean(
        name,
        all.map(({ id }) => id),
      )}`,
    );
  return found;
}

const dismissals = inProject.agents[":agent"].runs[":run"].dismissals;

async function hostMemoryOf({ runId, dir }: RunLocation, run: RunState): Promise<MemoryStore> {
  const workspace = String(run.header?.workspace);
  if (!existsSync(workspace)) throw new UserError(`${workspace}, which ${runId} reviewed, is gone`);
  return fileMemory(stateRootOf(dir), memoryKeyOf(workspace, await findRepository(workspace)), String(run.meta?.name));
}

/** The ids that are dismissed now, which may be more or fewer than when the run was made. */
export async function dismissedFindings(
  location: RunLocation,
  run: RunState,
  connect: () => Client = daemon,
): Promise<string[]> {
  const { owner, runId } = location;
  if (owner) return (await connect().ask(dismissals.$get, { param: { ...owner, run: runId } })).dismissed;
  return dismissedIn(await readState(await hostMemoryOf(location, run), DISMISSED_KEY));
}

/** Later reviews of the same agent, or on the host of the same repository and name, leave the finding out. */
export async function dismissFinding(
  location: RunLocation,
  run: RunState,
  name: string,
  undo: boolean = false,
): Promise<Finding> {
  const { owner, runId } = location;
  const finding = findingOf(location, run, name);
  if (run.header?.options.mock) throw new UserError(`${runId} was a rehearsal, and its findings are made up`);
  if (owner)
    await daemon().ask(dismissals.$post, { param: { ...owner, run: runId }, json: { finding: finding.id, undo } });
  else
    await updateState(await hostMemoryOf(location, run), DISMISSED_KEY, (before) =>
      withDismissed(before, finding.id, undo),
    );
  return finding;
}
