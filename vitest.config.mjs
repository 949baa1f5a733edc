import { defineConfig } from "vitest/config";

// No test measures time. These limits only end one that hangs, so they are far above what a busy machine needs.
const shared = { testTimeout: 240_000, hookTimeout: 240_000 };
const docker = "**/*.docker.test.ts";

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      { test: { ...shared, name: "host", include: ["**/*.test.ts"], exclude: ["**/node_modules/**", docker] } },
      { test: { ...shared, name: "docker", include: [docker], globalSetup: "test/rigs/docker-setup.mjs" } },
    ],
  },
});
