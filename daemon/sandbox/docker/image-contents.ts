import { clip, MINUTE, oneLine } from "../../../guest/support/index.js";
import { DriverUnavailable } from "../driver.js";
import { type DockerEngine, dockerMessage } from "./engine.js";
import { runHelper } from "./helper-container.js";

const MIN_NODE_VERSION = 20;

// The folders are those that a supervisor adds. The supervisor itself starts on the image's own PATH.
const LOOK = `echo "node $(node --version 2>/dev/null)"
  PATH="/root/.local/bin:/usr/local/go/bin:/root/.cargo/bin:\${AGENT_PATH:-$PATH}"
  for command; do command -v "$command" >/dev/null && echo "has $command"; done; true`;

export type ImageContents = { hasNode: boolean; commands: string[] } | { whyUnusable: string };

/** Finds out whether an image has a Node that is new enough, and which of `commands` it has on the agent's `path`. */
export async function contentsOf(
  engine: DockerEngine,
  image: string,
  commands: string[],
  path: string = "",
): Promise<ImageContents> {
  try {
    const { exitCode, output } = await runHelper(engine, ["bash", "-c", LOOK, "bash", ...commands], {
      Image: image,
      Env: [`AGENT_PATH=${path}`],
      HostConfig: { CapDrop: ["ALL"] },
      abortSignal: AbortSignal.timeout(MINUTE),
    });
    if (exitCode !== 0) return { whyUnusable: `its bash does not run here (${clip(oneLine(output), 300)})` };
    const lines = output.split("\n");
    return {
      hasNode: Number(/^node v(\d+)/m.exec(output)?.[1]) >= MIN_NODE_VERSION,
      commands: commands.filter((command) => lines.includes(`has ${command}`)),
    };
  } catch (error) {
    if (error instanceof DriverUnavailable) throw error;
    const message = dockerMessage(error);
    return { whyUnusable: /bash.*not found/.test(message) ? "it has no bash" : message };
  }
}
