import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

// No test measures time. These limits only end one that hangs, so they are far above what a busy machine needs.
const shared = { testTimeout: 240_000, hookTimeout: 240_000, setupFiles: "test/rigs/build-constants.mjs" };
const docker = "test/**/*.docker.test.ts";

/** Otherwise the largest files go first, and the providers' short ones, which take minutes, are left to run alone. */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => /\/test\/(install\.docker|temporal|providers\/)/.test(moduleId);
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig({
  test: {
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    globalSetup: "test/rigs/fresh-build.mjs",
    projects: [
      // A rule's tests stand beside its source, and run it in their own process.
      { test: { ...shared, name: "quick", include: ["{cli,daemon,guest,sdk}/**/*.test.ts"] } },
      { test: { ...shared, name: "host", include: ["test/**/*.test.ts"], exclude: ["**/node_modules/**", docker] } },
      { test: { ...shared, name: "docker", include: [docker], globalSetup: "test/rigs/docker-setup.mjs" } },
    ],
  },
});
