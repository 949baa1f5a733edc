import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { AwsClient } from "aws4fetch";
import { setting } from "../../support/environment.js";
import { codeOf, messageOf, UserError } from "../../support/errors.js";
import { sha256 } from "../../support/hash.js";
import { EXIT } from "../../support/index.js";
import { clip, oneLine } from "../../support/text.js";
import type { Parcel, Spent } from "./protocol.js";

/** Temporal takes 2 MB a payload, and a batch of calls shares one. */
const MAX_INLINE_BYTES = 16_384;

interface Backend {
  write(name: string, bytes: Buffer): Promise<void>;
  read(name: string): Promise<Buffer | undefined>;
}

/** Where a caller and its workers leave what is too big for Temporal: a folder, or `s3://bucket/prefix`. */
export class SharedStore {
  private readonly backend: Backend;

  constructor(readonly location: string) {
    this.backend = /^s3:\/\//i.test(location) ? bucket(location) : folder(resolve(location));
  }

  /** Returns its name, which by default is its hash. */
  async put(bytes: Buffer, name: string = sha256(bytes)): Promise<string> {
    await this.backend.write(name, bytes).catch((error) => this.fail(error));
    return name;
  }

  async find(name: string): Promise<Buffer | undefined> {
    if (!/^[0-9a-f]{64}$/.test(name))
      throw new UserError(`"${clip(name, 80)}" is not a name in the store`, EXIT.failed);
    return this.backend.read(name).catch((error) => this.fail(error));
  }

  async get(name: string): Promise<Buffer> {
    const bytes = await this.find(name);
    if (bytes) return bytes;
    throw new UserError(
      `${name} is not in ${this.location}: the caller and all workers need the same AGENT_COMPOSE_STORE`,
      EXIT.failed,
    );
  }

  async wrap<T>(value: T, name?: string): Promise<Parcel<T>> {
    const bytes = Buffer.from(JSON.stringify(value));
    const small = bytes.length <= MAX_INLINE_BYTES;
    const stored = small && !name ? undefined : await this.put(bytes, name);
    return small || !stored ? { value } : { stored };
  }

  async unwrap<T>(parcel: Parcel<T>): Promise<T> {
    return "value" in parcel ? parcel.value : JSON.parse((await this.get(parcel.stored)).toString());
  }

  private fail(error: unknown): never {
    throw new Error(`cannot use the store ${this.location}: ${messageOf((error as Error).cause ?? error)}`);
  }
}

function folder(dir: string): Backend {
  return {
    async write(name, bytes) {
      const partial = join(dir, `${randomUUID()}.partial`);
      await mkdir(dir, { recursive: true });
      await writeFile(partial, bytes);
      await rename(partial, join(dir, name));
    },
    read: (name) =>
      readFile(join(dir, name)).catch((error) => (codeOf(error) === "ENOENT" ? undefined : Promise.reject(error))),
  };
}

function bucket(location: string): Backend {
  const [accessKeyId, secretAccessKey] = [setting("AWS_ACCESS_KEY_ID"), setting("AWS_SECRET_ACCESS_KEY")];
  if (!accessKeyId || !secretAccessKey)
    throw new UserError(`${location} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`);
  const region = setting("AWS_REGION") ?? setting("AWS_DEFAULT_REGION") ?? "us-east-1";
  const endpoint =
    setting("AWS_ENDPOINT_URL_S3") ?? setting("AWS_ENDPOINT_URL") ?? `https://s3.${region}.amazonaws.com`;
  const steps = location.slice("s3://".length).split("/").filter(Boolean).map(encodeURIComponent);
  const urlOf = (name: string): string => [endpoint.replace(/\/+$/, ""), ...steps, name].join("/");
  const client = new AwsClient({
    accessKeyId,
    secretAccessKey,
    sessionToken: setting("AWS_SESSION_TOKEN"),
    service: "s3",
    region,
  });
  const bodyOf = async (response: Response): Promise<Buffer> => {
    if (!response.ok) throw new Error(`it answered ${response.status}: ${clip(oneLine(await response.text()), 300)}`);
    return Buffer.from(await response.arrayBuffer());
  };
  return {
    async write(name, bytes) {
      await bodyOf(await client.fetch(urlOf(name), { method: "PUT", body: bytes as BodyInit }));
    },
    async read(name) {
      const response = await client.fetch(urlOf(name));
      return response.status === 404 ? void (await response.body?.cancel()) : bodyOf(response);
    },
  };
}

/** The name in the store of a call's `Spent`. */
export const spentName = (callId: string): string => sha256(`usage of ${callId}`);

export async function spentOn(callId: string, store: SharedStore): Promise<Spent> {
  return JSON.parse(String((await store.find(spentName(callId))) ?? "{}"));
}
