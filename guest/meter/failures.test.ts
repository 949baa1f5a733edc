import { expect, test } from "vitest";
import { failureOnWire } from "./failures.js";
import { classifyFailure } from "./wording.js";

const body = (error) => JSON.stringify({ error });
const INVALID = "invalid_request_error";

test.each([
  [400, { type: INVALID, message: "You have reached your specified API usage limits." }, "quota"],
  [400, { type: INVALID, message: "You have reached your specified workspace API usage limits." }, "quota"],
  [400, { type: INVALID, message: "You're out of extra usage." }, "quota"],
  [429, { type: "insufficient_quota", message: "No." }, "quota"],
  [429, { type: "usage_limit_reached", message: "No." }, "quota"],
  [429, { code: "project_spend_limit_exceeded", message: "No." }, "quota"],
  [
    429,
    { status: "RESOURCE_EXHAUSTED", details: [{ violations: [{ quotaId: "RequestsPerDayPerProject" }] }] },
    "quota",
  ],
  [402, { message: "No." }, "quota"],
  [
    429,
    { status: "RESOURCE_EXHAUSTED", message: "You exceeded your current quota. Please retry in 2s." },
    "rate-limit",
  ],
  [429, { code: "rate_limit_exceeded", message: "You have reached your limit of requests." }, "rate-limit"],
  [
    429,
    { code: "rate_limit_exceeded", message: "Request too large for m: Limit 30000, Requested 45000." },
    "too-large",
  ],
  [400, { code: "context_length_exceeded", message: "No." }, "too-large"],
  [413, { message: "No." }, "too-large"],
  [400, { type: INVALID, message: "This organization has been disabled." }, "auth"],
  [400, { details: [{ reason: "API_KEY_INVALID" }] }, "auth"],
  [403, { code: "unsupported_country_region_territory" }, "auth"],
  [401, { message: "You have hit your usage limit" }, "auth"],
  [403, { message: "This model requires moderation. Your input was flagged." }, "refused"],
  [403, { type: "permission_error", message: "Forbidden" }, "refused"],
  [503, { message: "The model gpt-9 is not available." }, "unknown-model"],
  [503, { code: "model_not_found", message: "No available channel" }, "unknown-model"],
  [404, { message: "Not Found" }, "unknown-model"],
  [503, { message: "The model is not available right now. Try again later." }, "server-error"],
  [529, { type: "overloaded_error" }, "server-error"],
  [500, { message: "invalid api key, said the rate limit, out of credits" }, "server-error"],
  [408, { message: "Request Timeout" }, "cut-off"],
  [400, { type: INVALID, message: "The socket in your rate limit tool is wrong" }, "crash"],
  [0, { type: "overloaded_error", message: "Overloaded" }, "server-error"],
  [0, { code: 429, message: "No." }, "rate-limit"],
])("status %i with %j is %s", (status, error, code) => {
  expect(failureOnWire(status, body(error)).code).toBe(code);
});

test.each([
  [{ "retry-after": "20" }, {}],
  [{ "retry-after-ms": "20000", "retry-after": "50" }, {}],
  [{}, { details: [{ retryDelay: "20s" }] }],
  [{}, { message: "Please try again in 20s." }],
])("the wait is read from %j %j", (headers, error) => {
  const before = Date.now();
  const { retryAt } = failureOnWire(429, body(error), headers);
  expect(retryAt).toBeGreaterThanOrEqual(before + 20_000);
  expect(retryAt).toBeLessThanOrEqual(Date.now() + 20_000);
});

test.each([
  ["Your workspace is out of credits. Add credits to continue.", "quota"],
  ["You hit your spend cap set in your workspace.", "quota"],
  ["You've hit your usage limit. Try again at 3:00 AM.", "quota"],
  ["You're out of extra usage · resets 2pm", "quota"],
  ["You've hit your monthly spend limit", "quota"],
  ["Claude AI usage limit reached|1798598744", "quota"],
  ["API Error: 400 This organization has been disabled.", "auth"],
  ["Not logged in · Please run /login", "auth"],
  ["unexpected status 503 Service Unavailable: The model gpt-9 is not available", "unknown-model"],
  ["unexpected status 408 Request Timeout", "cut-off"],
  ["Request timed out", "cut-off"],
  ["exceeded retry limit, last status: 429 Too Many Requests", "rate-limit"],
  ["We're currently experiencing high demand", "server-error"],
  ["Segmentation fault", "crash"],
])("with no gateway, %j is %s", (message, code) => {
  expect(classifyFailure(message).code).toBe(code);
});
