import { expect, test } from "vitest";
import { strictSchema } from "./strict.js";

const choices = (count, length) => ({ enum: Array.from({ length: count }, (_, n) => String(n).padStart(length, "x")) });

test.each([
  [[500, 4], [500, 4], true],
  [[500, 4], [501, 4], false],
  [[250, 100], [1, 1], true],
  [[300, 50], [1, 1], true],
  [[300, 51], [1, 1], false],
])("enums of %j and %j values and characters fit strict mode: %s", (a, b, fits) => {
  const properties = { a: choices(...a), b: { type: "array", items: choices(...b) } };
  expect(strictSchema({ type: "object", properties }) !== undefined).toBe(fits);
});
