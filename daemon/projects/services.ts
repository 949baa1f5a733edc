import type { Logger } from "pino";
import type { Answerer } from "../gateway/gateway.js";
import { gateway } from "../gateway/gateway.js";
import type { ActiveJobs } from "../jobs/job.js";
import { Jobs } from "../jobs/jobs.js";
import { answerGuest } from "../jobs/requests/serve.js";
import { diskTeller } from "../notify/disk.js";
import { Notifier } from "../notify/notifier.js";
import { Drivers } from "../sandbox/drivers.js";
import { Sandboxes } from "../sandbox/sandboxes.js";
import { SetUps } from "../sandbox/set-ups.js";
import { Clock } from "../scheduler/clock.js";
import { Store } from "../store/store.js";
import { PublishedPulls } from "../subjects/published.js";
import { Subjects } from "../subjects/subjects.js";
import { Disk } from "../support/disk.js";
import type { Home } from "../support/home.js";
import { Serial } from "../support/serial.js";
import { Housekeeper } from "./housekeeper.js";

/** The parts of a daemon. */
export interface Services {
  home: Home;
  logger: Logger;
  store: Store;
  drivers: Drivers;
  sandboxes: Sandboxes;
  setUps: SetUps;
  jobs: Jobs;
  subjects: Subjects;
  published: PublishedPulls;
  clock: Clock;
  keeper: Housekeeper;
  notifier: Notifier;
  disk: Disk;
  /** The address of its TCP listener, if it has one. */
  listening?: string;
  /** Keeps the `up` and `down` of one project apart. */
  projectLocks: Serial;
}

export function makeServices(home: Home, logger: Logger): Services {
  const store = new Store(home.database);
  const drivers = new Drivers(home);
  const active: ActiveJobs = new Map();
  const answerRun: Answerer = (exchange, name) => answerGuest(exchange, name, active, logger);
  const sandboxes = new Sandboxes(home, store, drivers, logger, (caller) => gateway(caller, answerRun));
  const setUps = new SetUps(store, sandboxes);
  const [notifier, disk] = [new Notifier(store, logger), new Disk(home.path)];
  const jobs = new Jobs({ home, store, sandboxes, setUps, notifier, disk }, active, logger);
  const keeper = new Housekeeper(home, store, sandboxes, logger, notifier);
  const subjects = new Subjects({ store, jobs, workspaces: sandboxes.workspaces, notifier, disk, logger });
  const published = new PublishedPulls({ store, jobs, workspaces: sandboxes.workspaces, logger });
  const tellOfDisk = diskTeller(disk, notifier, logger);
  const afterTick = (now: number): void => {
    tellOfDisk();
    jobs.dispatch(now);
    subjects.tick();
    if (!disk.trouble()) published.tick();
    if (!disk.trouble()) keeper.stopIdle(now);
  };
  return {
    home,
    logger,
    store,
    drivers,
    sandboxes,
    setUps,
    jobs,
    subjects,
    published,
    keeper,
    notifier,
    disk,
    clock: new Clock(store, jobs.queue, logger, disk, afterTick),
    projectLocks: new Serial(),
  };
}
