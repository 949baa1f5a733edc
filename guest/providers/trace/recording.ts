import { networkInterfaces } from "node:os";
import type { ModelRequest, ReplyCopy } from "../../meter/index.js";
import { isModelRoute } from "../../meter/index.js";
import { clip, MB, messageOf, oneLine, type SandboxSettings, type Secrets } from "../../support/index.js";
import { PROGRAM_RULES, type ProgramRules } from "./ignored.js";
import { RequestReader } from "./pieces.js";
import { compactReply } from "./replies.js";
import { type Exchange, MAX_REPLY_BYTES, MAX_TRACE_BYTES, NoTrace, type Places, pack } from "./trace.js";

export const SHORT_HASH_LENGTH = 6;

/** In a container, a program's commands are not kept from the network, nor from the services there. */
function canReachOut({ isContainer, servicesId }: SandboxSettings): boolean {
  if (!isContainer) return false;
  const hasNetwork = Object.values(networkInterfaces()).some((addresses) =>
    addresses?.some(({ internal }) => !internal),
  );
  return hasNetwork || servicesId !== undefined || process.env.HTTPS_PROXY !== undefined;
}

/** Returns the first of a launch's uses of tools that could have an effect if it were run again. */
export function mayReachOut(provider: string, activities: string[], sandbox: SandboxSettings): string | undefined {
  const onlyReadsFiles = PROGRAM_RULES[provider]?.onlyReadsFiles;
  return onlyReadsFiles && canReachOut(sandbox) ? activities.find((line) => !onlyReadsFiles(line)) : undefined;
}

/** Makes the trace of one launch, from the requests and replies that pass the gateway. */
export class Recording {
  readonly reader: RequestReader;
  private readonly exchanges: Exchange[] = [];
  private readonly known = new Set<string>();
  private underWay = 0;
  private bytes = 0;
  private whyNone?: string;

  constructor(
    private readonly provider: string,
    private readonly places: Places,
    cwd: string,
  ) {
    this.reader = new RequestReader(PROGRAM_RULES[provider] as ProgramRules, places, cwd);
  }

  copy({ path, body }: Pick<ModelRequest, "path" | "body">): ReplyCopy | undefined {
    const read = this.attempt(() => this.reader.read(path, body));
    if (!read) return undefined;
    const chunks: Buffer[] = [];
    this.underWay++;
    return {
      write: (chunk) => {
        this.bytes += chunk.length;
        if (this.bytes > MAX_REPLY_BYTES) this.whyNone ??= `its replies are larger than ${MAX_REPLY_BYTES / MB} MB`;
        else chunks.push(chunk);
      },
      end: (status, type) => {
        this.underWay--;
        const isAside = !isModelRoute(path) || undefined;
        // A program that got past a refusal has asked again.
        if (status >= 300 && !isAside) return;
        const short = read.pieces.map(({ hash }) => hash.slice(0, SHORT_HASH_LENGTH));
        const pieces = short.filter((hash) => !this.known.has(hash) && this.known.add(hash));
        const text = this.attempt(() => compactReply(Buffer.concat(chunks).toString())) ?? "";
        this.exchanges.push({ request: read.hash, pieces, isAside, status, type, body: text });
      },
    };
  }

  /** `activities` are the program's own lines on the tools that it used. */
  finish(activities: string[], secrets: Secrets, sandbox: SandboxSettings): { packed: string } | { whyNone: string } {
    const packed = this.attempt(() => {
      const doubtful = mayReachOut(this.provider, activities, sandbox);
      if (doubtful) throw new NoTrace(`${clip(oneLine(doubtful), 100)} could reach the network or a service`);
      if (this.underWay > 0) throw new NoTrace("a reply was cut off");
      if (this.exchanges.some(({ body }) => secrets.mask(body) !== body)) throw new NoTrace("a reply holds a secret");
      const made = pack({ places: this.places, exchanges: this.exchanges });
      if (made.length > MAX_TRACE_BYTES) throw new NoTrace(`its trace is larger than ${MAX_TRACE_BYTES / MB} MB`);
      return made;
    });
    return packed ? { packed } : { whyNone: String(this.whyNone) };
  }

  /** Whatever goes wrong here costs the trace, and never the call. */
  private attempt<T>(step: () => T): T | undefined {
    try {
      return this.whyNone === undefined ? step() : undefined;
    } catch (error) {
      this.whyNone = messageOf(error);
      return undefined;
    }
  }
}
