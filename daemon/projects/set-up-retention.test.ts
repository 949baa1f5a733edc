import { expect, test } from "vitest";
import { DAY } from "../../guest/support/index.js";
import { needsSetUpImage } from "./set-up-retention.js";

test.for([
  ["the latest set-up", true, { isLatest: true }],
  ["one that was replaced", false, {}],
  ["one that a stopped sandbox has", true, { heldBy: "stopped" }],
  ["one that was not used for long", false, { isLatest: true, heldBy: "stopped", unusedMs: 8 * DAY }],
  ["an old one that a sticky sandbox has", true, { heldBy: "live", unusedMs: 8 * DAY }],
  ["one whose agent has no set-up any more", false, { isLatest: true, heldBy: "live", isWanted: false }],
  ["one that a crash left without its files", false, { unusedMs: undefined }],
  ["one that is being stored", true, { unusedMs: undefined }, true],
  ["an old one while jobs run", false, { unusedMs: 2 * DAY }, true],
])("the image of %s is needed: %s", ([, isNeeded, use, isBusy = false]) => {
  const usual = { isWanted: true, unusedMs: 1, isLatest: false };
  expect(needsSetUpImage({ ...usual, ...use }, { isBusy, keptMs: 7 * DAY })).toBe(isNeeded);
});
