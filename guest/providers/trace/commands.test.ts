import { expect, test } from "vitest";
import { onlyReadsFiles, printoutOf } from "./commands.js";

test.each([
  "cat a.js",
  "nl -ba a.js | sed -n '1,80p'",
  "cd src && rg -n 'a|b' . 2>/dev/null | head -20",
  "git log --oneline -5; git diff HEAD~",
  "rg -n '\\$\\(' src",
])("%s only reads files", (script) => expect(onlyReadsFiles(script)).toBe(true));

test.each([
  "curl http://127.0.0.1:1/",
  "cat a.js\npsql -c 'delete from a'",
  "cat $(python x.py)",
  "cat `python x.py`",
  "cat a.js > /dev/tcp/127.0.0.1/1",
  "find . -exec sh x {} +",
  "rg --pre ./x a",
  "sed -n '1e id' a.js",
  "git fetch",
  "git -c core.pager=x log",
  "cat <(python x.py)",
  "cat a.js & python x.py",
])("%s may do more", (script) => expect(onlyReadsFiles(script)).toBe(false));

test.each([
  ["ls -la src", "long listing"],
  ["find . -name '*.js'", "paths"],
  ["rg --files", "paths"],
  ["rg guard", "matches"],
  ["grep -rn guard .", "numbered matches"],
  ["ls -l; cat a.js", undefined],
  ["rg -n guard | sort", undefined],
  ["rg guard package.json", undefined],
  ["rg guard *.json", undefined],
  ["rg -I guard", undefined],
  ["rg -A2 guard", undefined],
  ["grep guard", undefined],
])("%s prints: %s", (script, printout) => expect(printoutOf(script, process.cwd())).toBe(printout));
