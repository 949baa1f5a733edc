import type { Logger } from "pino";
import { Jobs } from "../jobs/jobs.js";
import { diskTeller } from "../notify/disk.js";
import { Notifier } from "../notify/notifier.js";
import { Drivers } from "../sandbox/drivers.js";
import { Sandboxes } from "../sandbox/sandboxes.js";
import { Clock } from "../scheduler/clock.js";
import { Store } from "../store/store.js";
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
  jobs: Jobs;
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
  const sandboxes = new Sandboxes(home, store, drivers, logger);
  const [notifier, disk] = [new Notifier(store, logger), new Disk(home.path)];
  const jobs = new Jobs(home, store, sandboxes, logger, { notifier, disk });
  const keeper = new Housekeeper(home, store, sandboxes, logger, notifier);
  const tellOfDisk = diskTeller(disk, notifier, logger);
  const afterTick = (now: number): void => {
    tellOfDisk();
    jobs.dispatch(now);
    if (!disk.trouble()) keeper.stopIdle(now);
  };
  return {
    home,
    logger,
    store,
    drivers,
    sandboxes,
    jobs,
    keeper,
    notifier,
    disk,
    clock: new Clock(store, jobs.queue, logger, disk, afterTick),
    projectLocks: new Serial(),
  };
}
