import { expect, test } from "vitest";
import { loginsIn } from "./secrets.js";

test.each([
  ["https://me:p%40ssword@forge.invalid/a.git", ["p%40ssword", "p@ssword"]],
  ["https://me:app@forge.invalid/app.git", ["me:app"]],
  ["https://tok_0123456789abcdefghij@forge.invalid/a.git", ["tok_0123456789abcdefghij"]],
  ["https://a-long-name-of-a-company@forge.invalid/a.git", []],
  ["ssh://git@forge.invalid:2222/a.git", []],
  ["https://forge.invalid:3000/@scope/a.git", []],
])("the logins of %s are %j", (address, logins) => {
  expect(loginsIn(`remote.origin.url ${address}`)).toEqual(logins);
});
