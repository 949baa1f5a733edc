import { writeFile } from "node:fs/promises";
import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";

const HOLD_BEAT_MS = 200;

/** The way to the daemon's gateway. It holds requests while the daemon is away. */
export class Uplink {
  private session?: ClientHttp2Session;

  constructor(private readonly holdingFile: string) {}

  connect(session: ClientHttp2Session): void {
    this.session = session;
  }

  /** Resolves with the head of the answer, or with nothing if there will be none. Without `body` the request stays open. */
  async ask(
    headers: OutgoingHttpHeaders,
    body: Buffer | undefined,
    isWanted: () => boolean,
  ): Promise<{ head: IncomingHttpHeaders; stream: ClientHttp2Stream } | undefined> {
    while (isWanted()) {
      const { session } = this;
      if (!session || session.destroyed || session.closed) {
        await writeFile(this.holdingFile, "").catch(() => undefined); // A full disk must not fail the request.
        await sleep(HOLD_BEAT_MS);
        continue;
      }
      const stream = session.request(headers, { endStream: false });
      if (body) stream.end(body);
      const watching = setInterval(() => isWanted() || stream.destroy(), HOLD_BEAT_MS);
      const head = await headOf(stream).finally(() => clearInterval(watching));
      if (head) return { head, stream };
      // Only a request that the daemon took with it is sent again.
      await sleep(HOLD_BEAT_MS);
      if (!session.destroyed) break;
    }
    return undefined;
  }
}

function headOf(stream: ClientHttp2Stream): Promise<IncomingHttpHeaders | undefined> {
  return new Promise((resolve) => {
    const none = (): void => resolve(undefined);
    stream.once("response", resolve).on("error", none).once("close", none);
  });
}
