// Random repositories, scripts and mishaps for `record-model.test.ts`. Nothing here knows how the product decides anything.

import fc from "fast-check";

/** Prints every name, kind, mode, link and byte below the current folder. */
export const DUMP = `find . \\( -name .git -o -name report.xml \\) -prune -o -printf '%p %y %m %l\\n' -type f -exec sha1sum {} + | LC_ALL=C sort`;

const FILES = ["a.txt", "src/b.txt", "src/deep/é 潮.txt", "next/b.txt"];
const some = (...choices) => fc.constantFrom(...choices);

export const repositories = fc.subarray([
  "echo '* text=auto' >> .gitattributes",
  "echo '*.txt text eol=crlf' >> .gitattributes",
  "printf 'old\\r\\n' > crlf.txt; git add crlf.txt; echo 'crlf.txt text eol=lf' >> .gitattributes",
  "echo latin > \"$(printf 'caf\\351')\"",
  "echo 'echo hi' > run.sh; chmod +x run.sh",
  "git config core.autocrlf input",
]);

export const START = `git init -q -b main; mkdir -p src/deep next doomed; for file in ${FILES.map((name) => `'${name}'`).join(" ")} doomed/x; do echo "$file" > "$file"; done
  ln -s src link; printf 'out/\\nlocal.env\\n' > .gitignore; echo '*.ps1 text working-tree-encoding=UTF-16' > .gitattributes`;

/** `token` prints a text that occurs nowhere else, and notes it. No edit deletes one. */
const edit = fc.oneof(
  some(...FILES).map((name) => `mkdir -p "$(dirname '${name}')"; token >> '${name}'`),
  some(
    "token > new-$RANDOM$RANDOM.txt",
    "mkdir -p out; token >> out/built",
    "mkdir -p deps; token >> deps/beside.js",
    "printf '%s\\r\\n' $(token) >> a.txt",
    "token >> \"$(printf 'na\\357ve')\"",
    "token >> private; chmod 600 private",
    "mkdir -p empty/inner; chmod 700 empty",
    "rm -rf doomed",
    "rm -rf deps/old",
    "rm -f doomed/x",
    "test -e was-src || { mv src was-src; mv next src; }",
    "ln -sfn a.txt pointer",
    "touch -r a.txt /tmp/$$.time; token >> a.txt; touch -r /tmp/$$.time a.txt; rm /tmp/$$.time",
    "token >> a.txt; git add a.txt; git -c user.name=a -c user.email=a@example.invalid commit -qm mine >&2",
  ),
);

const sum = (command) => `{ ${command}; } 2>&1 | sha1sum`;
const look = fc.oneof(
  some(...FILES, "link/b.txt", "local.env").chain((name) =>
    fc.record({
      command: fc.constant(sum(`cat '${name}'`)),
      inputs: name === "local.env" ? fc.constant([name]) : some(undefined, [name]),
    }),
  ),
  fc.constant({ command: sum("cat src/*.txt"), inputs: ["src/*.txt"] }),
  fc.constant({ command: sum("cat *.txt") }),
);
const read = fc.record({ is: some("read", "read", "cached", "command", "test"), look });
const inTree = fc.array(fc.record({ by: some("agent", "shell"), command: edit }), { minLength: 1, maxLength: 3 });

const step = fc.oneof(
  { weight: 4, arbitrary: read },
  { weight: 3, arbitrary: fc.record({ is: fc.constant("edit"), command: edit }) },
  {
    weight: 1,
    arbitrary: fc.record({
      is: fc.constant("fan-out"),
      reads: fc.array(
        read.filter(({ is }) => is === "read" || is === "cached"),
        { minLength: 2, maxLength: 3 },
      ),
    }),
  },
  {
    weight: 2,
    arbitrary: fc.record({ is: fc.constant("worktree"), calls: inTree, onTop: fc.option(inTree, { freq: 2 }) }),
  },
);

const byHand = some(
  ...FILES.map((name) => `mkdir -p "$(dirname '${name}')"; token >> '${name}'`),
  "token >> local.env",
  "git update-index --assume-unchanged a.txt; token >> a.txt",
);

const round = fc.record({
  /** What happens to the call at this position, if that is launched. */
  trouble: fc.option(
    fc.record({ how: some("killed before", "killed after", "stopped", "fails", "cannot be stored"), at: fc.nat(20) }),
    { freq: 3 },
  ),
  afterwards: fc.subarray(["stop", "prune", "remove", "down"]),
  byHand: fc.option(byHand, { freq: 2 }),
});

export const scenarios = fc.record({
  inSandbox: fc.boolean(),
  repository: repositories,
  steps: fc.array(step, { minLength: 2, maxLength: 5 }),
  rounds: fc.array(round, { minLength: 1, maxLength: 2 }),
  isPooled: fc.boolean(),
});

/** Returns the script of `steps`, and its calls in their order. Each call's command is run by `step ID COMMAND`. */
export function scriptOf(steps) {
  const calls = [];
  const call = (on, by, about, options = {}) => {
    const id = `call${calls.length}`;
    calls.push({ id, ...about });
    const text = `step ${id} ${Buffer.from(about.command + (about.also ?? "")).toString("base64")}`;
    const given = JSON.stringify(by === "shell" ? { ...options, rejectOnFailure: true } : options);
    return `${on}${by}("${text}", ${given}).then((said) => { seen.${id} = (said.stdout ?? said).trim(); })`;
  };
  const reading = ({ is, look: { command, inputs } }) =>
    is === "read" || is === "cached"
      ? call(
          "",
          "agent",
          { isRead: true, command },
          { inputs, permissions: "read-only", cache: is === "cached" ? "1d" : undefined },
        )
      : call("", "shell", { isRead: true, command, also: is === "test" ? "; date +%N > report.xml" : "" }, { inputs });
  const working = (list) =>
    list
      .map(
        ({ by, command }, at) =>
          `await ${call("tree.", by, { command, follows: at > 0 && calls.at(-1).id, isInTree: true })};`,
      )
      .join("\n");
  const lines = steps.map((one) => {
    if (one.is === "edit")
      return `await ${call("", "agent", { isEdit: true, command: one.command }, { permissions: "full" })};`;
    if (one.is === "fan-out") return `await Promise.all([${one.reads.map(reading)}]);`;
    if (one.is !== "worktree") return `await ${reading(one)};`;
    const first = `tree = await worktree(); ${working(one.calls)} change = await tree.change();`;
    if (!one.onTop) return first;
    return `${first} tree = await worktree({ base: change ?? undefined }); ${working(one.onTop)} top = await tree.change();
      if (change && top) merges.push([top.commit, await merge([change, top])]);`;
  });
  return {
    calls,
    body: `const [seen, merges] = [{}, []]; let tree, change, top;\n${lines.join("\n")}\nreturn { seen, merges };`,
  };
}

/** The programs that the calls run. They write what they do into `$LOG`. */
export const PROGRAMS = {
  token: `text=token-$RANDOM$RANDOM$RANDOM-; echo $text >> "$LOG/tokens"; echo $text`,
  step: `dump() { ${DUMP}; }
    read -r at how engine 2>/dev/null < "$LOG/trouble"; [ "$at" = "$1" ] || how=
    [ -z "$how" ] || echo "$1" >> "$LOG/troubled"
    echo "$1" >> "$LOG/launched"; dump > "$LOG/$1.before"
    { git ls-files -z --others | xargs -0r grep -l token-; git diff HEAD -G token- --name-only; } > "$LOG/$1.strays" 2>/dev/null
    case $how in killed-before) kill -9 $engine; exit 1;; esac
    bash -c "$(echo "$2" | base64 -d)"
    dump > "$LOG/$1.after"
    case $how in
      killed-after) kill -9 $engine; exit 1;;
      stopped) kill $engine; sleep 30;;
      fails) exit 1;;
      cannot-be-stored) echo text > unstorable.ps1;;
    esac`,
  codex: `[ "$1" = exec ] || exit 0
    echo '{"type":"thread.started","thread_id":"t"}'
    echo '{"type":"item.started","item":{"id":"0","type":"command_execution","command":"bash"}}'
    said=$(bash -c "$(grep ^step)" 2>/dev/null) || { echo '{"type":"turn.failed","error":{"message":"it failed"}}'; exit 1; }
    echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"'"\${said:-done}"'"}}'
    echo '{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":1}}'`,
};
