import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { shellQuote } from "../../guest/support/index.js";
import { asComposeFile } from "./display.js";
import { readProject } from "./load.js";
import { services } from "./services.js";

async function specWith(keys, top = "") {
  const dir = mkdtempSync(join(tmpdir(), "ac-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, ".env"), "FROM_FILE=filed");
  writeFileSync(join(dir, "c.yml"), `name: p\n${top}\nagents: { a: { services: { db: { image: db, ${keys} } } } }`);
  return (await readProject(join(dir, "c.yml"), {})).project.spec;
}

test.for([
  ["environment: { A: 1.10, B: true, C: '' }", { environment: { A: "1.10", B: "true", C: "" } }],
  ["environment: [A=b=c, B=]", { environment: { A: "b=c", B: "" } }],
  ["environment: [FROM_FILE, NOWHERE_SET]", { environment: { FROM_FILE: "filed" } }],
  ["environment: { FROM_FILE: }", { environment: { FROM_FILE: "filed" } }],
  [`command: ["\${FROM_FILE}", $FROM_FILE, $$A, "$\${A}", 5]`, { command: ["filed", "filed", "$A", `\${A}`, "5"] }],
  [`command: run -c a="b \\"c" '' d\\ e`, { command: ["run", "-c", 'a=b "c', "", "d e"] }],
  ["healthcheck: { test: a || b }", { healthcheck: { test: ["CMD-SHELL", "a || b"] } }],
  ["healthcheck: { retries: 5, start_period: 0s }", { healthcheck: { retries: 5, start_period: "0s" } }],
  ["tmpfs: /data", { tmpfs: ["/data"] }],
])("a service may have %s", async ([keys, expected]) => {
  const read = (await specWith(keys)).agents.a.services;
  expect(read).toEqual({ db: { image: "db", ...expected } });
  expect(services.parse(read)).toEqual(read);
});

test.for([
  [`command: "run 'open"`, "quotes are closed"],
  ["healthcheck: { test: [pg_isready] }", "CMD or CMD-SHELL"],
  ["tmpfs: data", "absolute path"],
  ["ports: ['5432:5432']", "not supported"],
  ["command: $NOWHERE_SET", "NOWHERE_SET is not set"],
])("a service may not have %s", async ([keys, message]) => {
  await expect(specWith(keys)).rejects.toThrow(message);
});

test("a command that is quoted for a shell gives its words back", () => {
  const roundTrip = (words) => services.parse({ db: { image: "db", command: words.map(shellQuote).join(" ") } });
  fc.assert(
    fc.property(fc.array(fc.string()), (words) => void expect(roundTrip(words).db.command).toEqual(words)),
    { seed: 1 },
  );
});

test("config masks a service's secret variables", async () => {
  const spec = await specWith("environment: [DB_PASSWORD=hidden, DB_USER=me]", "redact_env: ['*_PASSWORD']");
  expect(asComposeFile(spec).agents.a.services.db.environment).toEqual({ DB_PASSWORD: "********", DB_USER: "me" });
});
