import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Docker from "dockerode";
import { codeOf, EXIT, jsonLines, messageOf, UserError } from "../../../guest/support/index.js";
import { DriverUnavailable } from "../driver.js";

const UNREACHABLE = [
  "ENOENT",
  "ECONNREFUSED",
  "ECONNRESET",
  "EPIPE",
  "EACCES",
  "ENOTFOUND",
  "ETIMEDOUT",
  "EHOSTUNREACH",
];

interface ProgressEvent {
  id?: string;
  stream?: string;
  status?: string;
  /** Before Docker 29 there was also `progress`, and `error` beside `errorDetail`. */
  progressDetail?: { current?: number; total?: number };
  errorDetail?: { message?: string };
  aux?: string;
  error?: string;
}

/** A Docker engine, with its errors put into words. */
export class DockerEngine {
  private readonly docker: Docker;

  /** `host` is a `DOCKER_HOST`. Without one, dockerode looks in the usual places. */
  constructor(readonly host: string | undefined) {
    if (!host) this.docker = new Docker();
    else if (host.startsWith("unix://"))
      this.docker = new Docker({ socketPath: host.slice("unix://".length), host: undefined, protocol: "http" });
    else {
      const url = URL.canParse(host) ? new URL(host) : undefined;
      if (url?.protocol !== "tcp:")
        throw new UserError(
          `DOCKER_HOST, or the current Docker context, must be unix://PATH or tcp://HOST:PORT on this machine, not "${host}"`,
        );
      const certs = url.searchParams.get("certs");
      const pem = (name: string): Buffer | undefined =>
        certs && existsSync(join(certs, name)) ? readFileSync(join(certs, name)) : undefined;
      const tls = certs && {
        protocol: "https" as const,
        ca: pem("ca.pem"),
        cert: pem("cert.pem"),
        key: pem("key.pem"),
      };
      this.docker = new Docker({ host: url.hostname, port: url.port, ...tls });
    }
  }

  async ask<T>(request: (docker: Docker) => Promise<T>): Promise<T> {
    try {
      return await request(this.docker);
    } catch (error) {
      const code = codeOf(error) ?? "";
      if (!UNREACHABLE.includes(code)) throw error;
      const where = this.host ?? (error as { address?: string }).address ?? "its usual socket";
      const fix = code === "EACCES" ? "Give this user access to it" : "Start Docker or set DOCKER_HOST";
      throw new DriverUnavailable(
        `no Docker engine answers at ${where} (${code}). ${fix}, or run "agent-compose up --driver local" to do without isolation`,
        EXIT.failed,
      );
    }
  }

  /** Resolves to nothing if what is asked about is not there, or is already as wanted. */
  tolerant<T>(request: (docker: Docker) => Promise<T>): Promise<T | undefined> {
    return this.ask(request).catch((error: { statusCode?: number }) =>
      error.statusCode === 404 || error.statusCode === 304 ? undefined : Promise.reject(error),
    );
  }

  image(name: string): Promise<Docker.ImageInspectInfo | undefined> {
    return this.tolerant((docker) => docker.getImage(name).inspect());
  }

  /** Resolves to an image that `up` has put into the store. */
  async deployedImage(name: string): Promise<Docker.ImageInspectInfo> {
    const image = await this.image(name);
    if (!image)
      throw new UserError(`the image ${name} is gone from Docker: run "agent-compose up" to get it back`, EXIT.failed);
    return image;
  }

  /** Makes a request to remove something. What is gone, is in use or is being removed already is no error. */
  async removeUnused(removal: (docker: Docker) => Promise<unknown>): Promise<void> {
    await this.tolerant(removal).catch((error: { statusCode?: number }) =>
      error.statusCode === 409 ? undefined : Promise.reject(error),
    );
  }

  /** Follows a build or a pull. Docker reports their failure inside the stream, with a status of success. */
  async follow(
    start: (docker: Docker) => Promise<NodeJS.ReadableStream>,
    onLine: (line: string) => void,
  ): Promise<void> {
    const stream = await this.ask(start);
    const { traceText } = await import("./build-trace.js");
    let failure: string | undefined;
    for await (const event of jsonLines<ProgressEvent>(stream as AsyncIterable<Buffer>)) {
      const { id = "", status, progressDetail, aux } = event;
      failure ??= event.errorDetail?.message ?? event.error;
      const progress = progressDetail?.current ?? progressDetail?.total;
      const trace = id === "moby.buildkit.trace" && aux ? traceText(aux) : undefined;
      const text = trace ?? event.stream ?? (status && progress === undefined ? `${id} ${status}` : "");
      for (const line of text.split("\n")) if (line.trim()) onLine(line.trimEnd());
    }
    if (failure) throw new Error(failure);
  }
}

/** Returns docker's own sentence, without dockerode's preamble. */
export function dockerMessage(error: unknown): string {
  return messageOf(error)
    .replace(/^\(HTTP code \d+\) [^-]*- /, "")
    .trim();
}
