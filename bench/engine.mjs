// The engine's own cost, with a provider that answers at once.
import { CLI, compare, FAN_OUT, inPackage, peakMegabytes, place, ratioRow, row } from "./rig.mjs";

export default async function engine() {
  const p = place({
    "flow.js": FAN_OUT,
    "sdk.mjs": `import { workflowFile } from ${JSON.stringify(inPackage("dist/guest/sdk.js"))};
      await workflowFile("flow.js", { args: { calls: 1 } });`,
  });
  const bare = (calls) => () => p.run([inPackage("bench/bare-node.mjs"), `${calls}`]);
  const command = (calls, ...flags) => [
    ...[CLI, "workflow", "run", "flow.js", "--args", JSON.stringify({ calls })],
    ...["--concurrency", "16", "--max-agent-calls", "20000", ...flags],
  ];
  const running =
    (calls, ...flags) =>
    () =>
      p.run(command(calls, ...flags));
  try {
    ratioRow("workflow run, 1 call / bare Node", await compare(21, running(1), bare(1)), 6);
    ratioRow("workflowFile(), 1 call / bare Node", await compare(21, () => p.run(["sdk.mjs"]), bare(1)));
    ratioRow("1,000 calls / bare Node", await compare(5, running(1000), bare(1000)), 2.8);
    row("1,000 calls, memory", await peakMegabytes(p, command(1000, "--run-id", "finished")), " MB", { goal: 200 });

    const resume = async () => {
      const done = await p.cli("workflow", "resume", "finished");
      if (!done.stderr.includes("1000 reused")) throw new Error(`not all were reused:\n${done.stderr.slice(-500)}`);
      return done;
    };
    ratioRow("resume of 1,000 finished calls / node -e 0", await compare(11, resume, () => p.run(["-e", "0"])));
    ratioRow("20,000 calls on mock / 2,000", await compare(3, running(20_000, "--mock"), running(2000, "--mock")), 12);
    row("20,000 calls on mock, memory", await peakMegabytes(p, command(20_000, "--mock")), " MB", { goal: 400 });
  } finally {
    p.remove();
  }
}
