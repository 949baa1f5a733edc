import { defineConfig } from "vitest/config";

// No test measures time. These limits only end one that hangs, so they are far above what a busy machine needs.
const shared = { testTimeout: 240_000, hookTimeout: 240_000, setupFiles: "test/rigs/build-constants.mjs" };
const docker = "test/**/*.docker.test.ts";

export default defineConfig({
  test: {
    maxWorkers: 3,
    globalSetup: "test/rigs/fresh-build.mjs",
    projects: [
      // A rule's tests stand beside its source, and run it in their own process.
      { test: { ...shared, name: "quick", include: ["{cli,daemon,guest,sdk}/**/*.test.ts"] } },
      { test: { ...shared, name: "host", include: ["test/**/*.test.ts"], exclude: ["**/node_modules/**", docker] } },
      { test: { ...shared, name: "docker", include: [docker], globalSetup: "test/rigs/docker-setup.mjs" } },
    ],
  },
});
