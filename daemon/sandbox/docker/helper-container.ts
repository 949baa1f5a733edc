import type Docker from "dockerode";
import type { DockerEngine } from "./engine.js";

/** A stream with no terminal has a header before each chunk, whose last four bytes are the chunk's length. */
const HEADER_BYTES = 8;

export function textOfFrames(frames: Buffer): string {
  const chunks: Buffer[] = [];
  for (let at = 0; at + HEADER_BYTES <= frames.length; ) {
    const end = at + HEADER_BYTES + frames.readUInt32BE(at + 4);
    chunks.push(frames.subarray(at + HEADER_BYTES, end));
    at = end;
  }
  return Buffer.concat(chunks).toString();
}

/** Resolves to the last lines that a container printed. */
export async function logOf(engine: DockerEngine, name: string, tail: number): Promise<string> {
  return textOfFrames(
    await engine.ask((docker) => docker.getContainer(name).logs({ stdout: true, stderr: true, tail })),
  );
}

/** The engine's own log driver may be one that cannot be read back. */
export const READABLE_LOG = { Type: "json-file", Config: { "max-size": "10m" } };

/** Runs `argv` as root in a throwaway container with no network. */
export function runHelper(
  engine: DockerEngine,
  argv: string[],
  options: Docker.ContainerCreateOptions,
): Promise<{ exitCode: number; output: string }> {
  return engine.ask(async (docker) => {
    const container = await docker.createContainer({
      ...options,
      Entrypoint: argv,
      Cmd: [],
      User: "0:0",
      Healthcheck: { Test: ["NONE"] },
      HostConfig: { ...options.HostConfig, NetworkMode: "none", LogConfig: READABLE_LOG },
    });
    try {
      await container.start();
      const { StatusCode } = await container.wait({ abortSignal: options.abortSignal });
      return { exitCode: StatusCode, output: await logOf(engine, container.id, 1000) };
    } finally {
      await container.remove({ force: true, v: true });
    }
  });
}
