import type { Deployment } from "../compose/deployment.js";
import type { Services } from "./services.js";

export interface Downed {
  before: Deployment;
  stops: { id: string; error?: string }[];
}

/** Stops a project's jobs and sandboxes, and disarms it. If a sandbox will not stop, the project stays up. */
export function down({ store, jobs, sandboxes, subjects, projectLocks }: Services, name: string): Promise<Downed> {
  return projectLocks.run(name, () => {
    const before = store.projects.known(name);
    return jobs.whileStopped(name, "the project was taken down", async () => {
      const stops = await sandboxes.stopAll(name);
      if (!stops.some(({ error }) => error)) {
        store.db.transaction(() => {
          store.triggers.disarm(name);
          store.projects.markRemoved(name);
          subjects.arm();
        });
      }
      await sandboxes.tidy(before, () => false);
      return { before, stops };
    });
  });
}
