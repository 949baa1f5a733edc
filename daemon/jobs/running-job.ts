import type { Secrets } from "../../guest/support/index.js";
import type { Notifier } from "../notify/notifier.js";
import type { JobRow, LogEntry } from "../store/jobs.js";
import type { Store } from "../store/store.js";

/** As much of a `Job` as the services that it uses need to know. */
export interface RunningJob {
  row: JobRow;
  store: Store;
  secrets: Secrets;
  services: { notifier: Notifier };
  log(entry: LogEntry): void;
  until(holds: () => boolean, signal?: AbortSignal): Promise<void>;
}
