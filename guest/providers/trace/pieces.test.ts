import fc from "fast-check";
import { expect, test } from "vitest";
import { PROGRAM_RULES } from "./ignored.js";
import { RequestReader } from "./pieces.js";

const hashOf = (provider, request, root = "/one") =>
  new RequestReader(PROGRAM_RULES[provider], { root, home: "/home" }, root).read(
    "/v1",
    Buffer.from(JSON.stringify(request)),
  ).hash;
const using = (name, input, output) => ({
  input: [
    { type: "function_call", call_id: "1", name, arguments: JSON.stringify(input) },
    { type: "function_call_output", call_id: "1", output },
  ],
});
const head = (n) =>
  `Chunk ID: a${n}\nWall time: 0.${n} seconds\nProcess exited with code 0\nOriginal token count: ${n}\nOutput:\n`;
const command = (cmd, output, n = 1) => hashOf("codex", using("exec_command", { cmd }, head(n) + output));

/** How each program's tool frames a file's content. */
const READS = {
  codex: (text) => using("exec_command", { cmd: "cat a" }, head(1) + text),
  claude: (text) => using("Read", {}, `1\t${text}`),
  gemini: (text) => using("read_file", {}, text),
  opencode: (text) => using("read", {}, `<path>/one/a</path>\n${text}`),
  copilot: (text) => using("view", {}, text),
  pi: (text) => using("read", {}, text),
};
const LOOKALIKES = [1, 2].flatMap((n) => [
  head(n),
  `total ${n}\n`,
  `-rw-r--r-- 1 a a ${n} Jan  ${n} 10:00 a\n`,
  `a.js:${n}:x\n`,
  `<current_datetime>${n}</current_datetime>`,
  `<environment_context>\n<current_date>${n}</current_date>`,
  `You are it\nCurrent date: ${n}\nCurrent working directory: /one`,
  `# Environment\n\nToday's date is ${n}.`,
  `/tmp/agent-compose-call-aaaaa${n}`,
  `File not found: ${n === 1 ? "/one" : "/home"}`,
  n === 1 ? "/one/a" : "/two/a",
  " ".repeat(n),
]);

test.each(Object.keys(READS))("%s: no two contents of a file are taken for the same, in any checkout", (provider) => {
  const content = fc
    .array(fc.constantFrom(...LOOKALIKES), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join(""));
  const seen = new Map();
  for (const text of fc.sample(content, { seed: 1, numRuns: 2000 }))
    for (const root of ["/one", "/two"]) {
      const hash = hashOf(provider, READS[provider](text), root);
      expect(seen.get(hash) ?? text).toBe(text);
      seen.set(hash, text);
    }
});

test("a command's ids and timings are ignored", () => expect(command("cat a", "x", 1)).toBe(command("cat a", "x", 2)));

test.each([
  ["ls -l", "total 4\n-rw-r--r-- 1 a a 5 Jan  1 10:00 x\n", "total 8\n-rw-r--r-- 1 a a 900 Feb  2  2020 x\n", true],
  ["ls -l", "-rw-r--r-- 1 a a 5 Jan  1 10:00 x\n", "-rwxr--r-- 1 a a 5 Jan  1 10:00 x\n", false],
  ["ls -l; true", "-rw-r--r-- 1 a a 5 Jan  1 10:00 x\n", "-rw-r--r-- 1 a a 6 Jan  1 10:00 x\n", false],
  ["rg x", "a:x1\nb:x2\n", "b:x2\na:x1\n", true],
  ["rg x", "a:x1\na:x2\n", "a:x2\na:x1\n", false],
  ["rg -n x", "a:1:x\n", "a:2:x\n", false],
  ["rg x | cat", "a:x1\nb:x2\n", "b:x2\na:x1\n", false],
])("%s: %j and %j are the same: %s", (cmd, one, other, isSame) =>
  expect(command(cmd, one) === command(cmd, other)).toBe(isSame),
);

test("a tool that is not listed leaves no trace", () =>
  expect(() => hashOf("claude", using("WebFetch", {}, "x"))).toThrow("it used the tool WebFetch"));
