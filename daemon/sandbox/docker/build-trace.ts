import protobuf from "protobufjs";

// BuildKit reports progress as protobuf. dockerode's own decoder leaves each step's output in base64.
const STATUS = protobuf
  .parse(`syntax = "proto3";
    message Status { repeated Vertex vertexes = 1; repeated Log logs = 3; }
    message Vertex { string name = 3; bool cached = 4; Time started = 5; Time completed = 6; }
    message Log { string msg = 4; }
    message Time {}`)
  .root.lookupType("Status");

interface Status {
  vertexes: { name: string; cached: boolean; started: object | null; completed: object | null }[];
  logs: { msg: string }[];
}

/** Returns the steps that began, and what they printed, in one `moby.buildkit.trace` event. */
export function traceText(base64: string): string {
  const { vertexes, logs } = STATUS.decode(Buffer.from(base64, "base64")) as unknown as Status;
  const steps = vertexes.flatMap(({ name, cached, started, completed }) => {
    if (!/^\[[^\]]*\d+\/\d+\]/.test(name)) return [];
    return cached ? `${name} (cached)\n` : started && !completed ? `${name}\n` : [];
  });
  return [...steps, ...logs.map(({ msg }) => msg)].join("");
}
