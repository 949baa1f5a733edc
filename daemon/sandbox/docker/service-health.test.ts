import { expect, test } from "vitest";
import { healthPlanOf } from "./service-health.js";

const image = {
  Healthcheck: { Test: ["CMD", "own"], Interval: 2e9, Retries: 7 },
  ExposedPorts: { "80/tcp": {}, "53/udp": {} },
};

test("each setting of a health check is the file's, else the image's, else Docker's", () => {
  expect(healthPlanOf({ retries: 2, interval: "0s" }, image)).toEqual({
    argv: ["own"],
    retries: 2,
    intervalMs: 2000,
    timeoutMs: 30_000,
    startPeriodMs: 0,
    ports: [80],
  });
});

test.for([{ disable: true }, { test: ["NONE"] }])("%j switches the image's check off", (given) => {
  expect(healthPlanOf(given, image).argv).toBeUndefined();
});
