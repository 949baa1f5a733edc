import { mkdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { repository } from "../../test/rigs/engine.js";
import { DUMP } from "../../test/rigs/random-work.js";
import { Slot } from "./slot.js";

const START =
  "mkdir app next; echo old > app/x; echo new > next/x; echo one > a.txt; ln -s app link; echo out > .gitignore";
const LOOK = `${DUMP}; git status --short --ignored; git config --local -l; git log --all --format=%H; ls -A .git/hooks 2>&1 || :`;

function slots() {
  const { base, dir, sh } = repository(START);
  sh(
    "mkdir -p ../layer/{deps/empty,app} ../outside; cd ../layer; echo made | tee deps/i.js > app/made; ln -s i.js deps/l",
  );
  const slotAt = (name) => new Slot(join(base, name), join(base, name, "files"));
  const content = () => ({
    pin: { commit: sh("git rev-parse HEAD"), nested: {} },
    alternates: [join(dir, ".git/objects")],
    layer: join(base, "layer"),
  });
  return { base, sh, slotAt, content };
}

const USES = [
  "rm -r app; mv next app",
  "mv app swapped; mv next app; mv swapped next",
  "touch -r a.txt ../time; echo eno > a.txt; touch -r ../time a.txt",
  "touch -r deps/i.js ../time; echo edam > deps/i.js; touch -r ../time deps/i.js",
  "chmod 700 . deps; chmod 600 a.txt",
  "chmod +x deps/i.js",
  "rm -r deps/empty deps/l app/made",
  "rm -rf deps; ln -s ../../outside deps",
  "rm -rf app; ln -s ../../outside app",
  "mkdir -p out/deep hollow; touch out/deep/x deps/beside; mkfifo pipe",
  "mkdir -p .git/hooks; touch .git/hooks/post-checkout; git config core.pager evil; echo '*' > .git/info/exclude",
  "echo more >> a.txt; git commit -qam mine; git branch mine; git update-index --assume-unchanged a.txt",
  "rm -rf .git; ln -s ../../repository/.git .git",
  "git init -q next/inner",
  "mv a.txt b.txt; mkdir a.txt",
];
const COMMITS = [
  "echo $RANDOM >> a.txt",
  "git rm -rq next",
  "mkdir -p next deps; echo tracked | tee next/y > deps/i.js",
  "git rm -rq deps",
  "echo '*.txt eol=crlf' > .gitattributes",
  "echo deps >> .gitignore",
  "chmod +x a.txt",
  "rm link; mkdir link; touch link/z",
];

test.each([1, 2, 3, 4, 5, 6])("a slot that was used is like a fresh one, seed %i", async (seed) => {
  const { base, sh, slotAt, content } = slots();
  const rounds = fc.tuple(fc.subarray(USES, { maxLength: 3 }), fc.subarray(COMMITS, { maxLength: 2 }), fc.boolean());
  const [used, fresh] = [slotAt("used"), slotAt("fresh")];
  await used.fill(content());
  for (const [uses, commits, isPutBack] of fc.sample(rounds, { seed, numRuns: 6, unbiased: true })) {
    sh(`set +e; ${uses.join("\n")}\n:`, used.root);
    sh(`set +e; ${commits.join("\n")}\ngit add -A; git commit -q --allow-empty -m next`);
    if (isPutBack) await used.putBack();
    await used.fill(content());
    await fresh.checkOutAfresh(content());
    expect(sh(LOOK, used.root), [...uses, ...commits].join("\n")).toBe(sh(LOOK, fresh.root));
    sh("rm -f ../outside/{beside,i.js}");
    expect(sh("ls -A", join(base, "outside"))).toBe("");
  }
});

test("only the files that differ are written for the next commit", async () => {
  const { sh, slotAt, content } = slots();
  const slot = slotAt("slot");
  const before = await slot.fill(content());
  sh("echo edited > app/x", slot.root);
  sh("echo two > a.txt; git commit -qam two");
  const after = await slot.fill(content());
  expect([...after.keys()].filter((path) => after.get(path) !== before.get(path)).sort()).toEqual(["a.txt", "app/x"]);
});

test.each(["echo two > a.txt", "echo '*.txt eol=crlf' > .gitattributes"])(
  "a checkout that is taken over is like a fresh one, after: %s",
  async (change) => {
    const { base, sh, slotAt, content } = slots();
    const [given, fresh, from] = [slotAt("given"), slotAt("fresh"), content()];
    await given.fill(from);
    sh(`${change}; git add -A; git commit -qm next`);
    mkdirSync(join(base, "notes"));
    await new Slot(join(base, "notes"), given.root).takeOver(content(), from.pin.commit);
    await fresh.fill(content());
    expect(sh(LOOK, given.root)).toBe(sh(LOOK, fresh.root));
  },
);
