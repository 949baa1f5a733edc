import { readProject } from "../compose/load.js";
import { registrationsOf } from "../scheduler/script/evaluate.js";

/** A compose file as `up` takes it. Each scheduler script's top level is run, to find its mistakes. */
export function loadProject(file: string): ReturnType<typeof readProject> {
  return readProject(file, {
    checkScript: registrationsOf,
    fetchText: async (source, projectDir) =>
      (await import("../workspaces/fetch-text.js")).fetchText(source, projectDir),
  });
}
