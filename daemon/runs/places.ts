import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { checkRunId, findRunDir, hostRunDirs, ID, JOURNAL_FILE } from "../../guest/journal/location.js";
import { UserError } from "../../guest/support/errors.js";
import { didYouMean } from "../../guest/support/suggest.js";
import { Home } from "../home.js";

/** Where a run is stored. `owner` is the agent in whose sandboxes it ran, and is absent for a run on the host. */
export interface RunPlace {
  runId: string;
  dir: string;
  owner?: { project: string; agent: string };
}

const namesIn = (dir: string): string[] => (existsSync(dir) ? readdirSync(dir) : []);
const hasJournal = ({ dir }: RunPlace): boolean => existsSync(join(dir, JOURNAL_FILE));

function sandboxPlaces(runIdsIn: (runsDir: string) => string[]): RunPlace[] {
  const home = new Home();
  const projects = join(home.path, "projects");
  const owners = namesIn(projects).flatMap((project) =>
    namesIn(join(projects, project)).map((agent) => ({ project, agent })),
  );
  return owners.flatMap((owner) => {
    const runsDir = home.runsDir(owner.project, owner.agent);
    return runIdsIn(runsDir)
      .map((runId) => ({ runId, dir: join(runsDir, runId), owner }))
      .filter(hasJournal);
  });
}

/** Every run of this home, the most recently active first. */
export function allRunPlaces(): RunPlace[] {
  const onHost = hostRunDirs().map((dir) => ({ runId: basename(dir), dir }));
  const places = [...onHost, ...sandboxPlaces((dir) => namesIn(dir).filter((name) => ID.test(name)))];
  return places
    .map((place) => ({ place, at: statSync(join(place.dir, JOURNAL_FILE), { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((a, b) => b.at - a.at)
    .map(({ place }) => place);
}

/** Finds a run by its id, or by a start of it that no other has. */
export function findRunPlace(runId: string): RunPlace {
  checkRunId(runId);
  const dir = findRunDir(runId);
  let matches = [...(dir ? [{ runId, dir }] : []), ...sandboxPlaces(() => [runId])];
  const all = matches.length > 0 ? [] : allRunPlaces();
  if (matches.length === 0)
    matches = all.filter((place) => [runId, `run_${runId}`].some((start) => place.runId.startsWith(start)));
  const [place, another] = matches;
  if (place && another) throw new UserError(`${runId} could be more than one run: ${place.dir} or ${another.dir}`);
  if (!place)
    throw new UserError(
      `there is no run ${runId}.${didYouMean(
        runId,
        all.map((one) => one.runId),
      )}`,
    );
  return place;
}

export function whereOf({ owner }: RunPlace): string {
  return owner ? `${owner.project}/${owner.agent}` : "host";
}
