import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Home } from "../../daemon/support/home.js";
import { checkRunId, findRunDir, hostRunDirs, ID, JOURNAL_FILE, newestOfChain } from "../../guest/journal/index.js";
import { didYouMean, UserError } from "../../guest/support/index.js";

/** Where a run is stored. `owner` is the agent in whose sandboxes it ran, and is absent for a run on the host. */
export interface RunLocation {
  runId: string;
  dir: string;
  owner?: { project: string; agent: string };
}

const namesIn = (dir: string): string[] => (existsSync(dir) ? readdirSync(dir) : []);
/** Nothing, for a folder that holds no run. It is asked of every run, so it is one call with no more work than that. */
export function changedAt({ dir }: RunLocation): number | undefined {
  try {
    return statSync(`${dir}/${JOURNAL_FILE}`, { throwIfNoEntry: false })?.mtimeMs;
  } catch {
    return undefined;
  }
}

function sandboxLocations(runIdsIn: (runsDir: string) => string[]): RunLocation[] {
  const home = new Home();
  const projects = join(home.path, "projects");
  const owners = namesIn(projects).flatMap((project) =>
    namesIn(join(projects, project)).map((agent) => ({ project, agent })),
  );
  return owners.flatMap((owner) =>
    home
      .runsDirs(owner.project, owner.agent)
      .flatMap((runsDir) => runIdsIn(runsDir).map((runId) => ({ runId, dir: `${runsDir}/${runId}`, owner }))),
  );
}

/** Every run of this home, the most recently active first. */
export function allRunLocations(): RunLocation[] {
  const onHost = hostRunDirs().map((dir) => ({ runId: basename(dir), dir }));
  const locations = [...onHost, ...sandboxLocations((dir) => namesIn(dir).filter((name) => ID.test(name)))];
  return locations
    .map((location) => ({ location, at: changedAt(location) ?? -1 }))
    .filter(({ at }) => at >= 0)
    .sort((a, b) => b.at - a.at)
    .map(({ location }) => location);
}

/** Finds a run by its id, or by a start of it that no other has. */
export function findRunLocation(runId: string): RunLocation {
  checkRunId(runId);
  const dir = findRunDir(runId);
  let matches = [
    ...(dir ? [{ runId, dir }] : []),
    ...sandboxLocations(() => [runId]).filter((one) => changedAt(one) !== undefined),
  ];
  const all = matches.length > 0 ? [] : allRunLocations();
  if (matches.length === 0)
    matches = all.filter((location) => [runId, `run_${runId}`].some((start) => location.runId.startsWith(start)));
  const [location, another] = matches;
  if (location && another)
    throw new UserError(`${runId} could be more than one run: ${location.dir} or ${another.dir}`);
  if (!location)
    throw new UserError(
      `there is no run ${runId}.${didYouMean(
        runId,
        all.map((one) => one.runId),
      )}`,
    );
  return location;
}

export function whereOf({ owner }: RunLocation): string {
  return owner ? `${owner.project}/${owner.agent}` : "host";
}

/** A host run's folder is <state root>/workflows/runs/<id>. */
export const stateRootOf = (runDir: string): string => dirname(dirname(dirname(runDir)));

/** A run has one successor, so a resume of any run of a chain means its newest. */
export function newestOf(location: RunLocation): RunLocation {
  const dir = newestOfChain(location.dir);
  return { ...location, dir, runId: basename(dir) };
}
