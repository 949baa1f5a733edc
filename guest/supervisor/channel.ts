import { Duplex } from "node:stream";

const HEADER_BYTES = 5;
const MAX_FRAME_BYTES = 65_536;

/** The default of 64 KB would make a large body wait for a round trip at every step. */
export const SESSION_OPTIONS = { settings: { initialWindowSize: 4 * 1024 * 1024 }, maxSessionMemory: 256 };

/**
 * Makes two streams of one: `commands` for the daemon's session, and `models` for the supervisor's.
 * A frame is the stream's number in one byte, a length in four, and the data. HTTP/2 does the flow control.
 */
export function splitChannel(wire: Duplex): { commands: Duplex; models: Duplex } {
  const make = (number: number): Duplex =>
    new Duplex({
      read() {},
      write(data: Buffer, _encoding, done) {
        const parts: Buffer[] = [];
        for (let at = 0; at < data.length; at += MAX_FRAME_BYTES) {
          const part = data.subarray(at, at + MAX_FRAME_BYTES);
          const header = Buffer.alloc(HEADER_BYTES, number);
          header.writeUInt32BE(part.length, 1);
          parts.push(header, part);
        }
        wire.write(Buffer.concat(parts), () => done());
      },
    });
  const streams = [make(0), make(1)] as const;
  const close = (): void => {
    for (const stream of [wire, ...streams]) stream.destroy();
  };
  for (const stream of [wire, ...streams]) stream.on("error", close).on("end", close).on("close", close);

  let unread: Buffer = Buffer.alloc(0);
  wire.on("data", (chunk: Buffer) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= HEADER_BYTES) {
      const stream = streams[unread.readUInt8(0)];
      const end = HEADER_BYTES + unread.readUInt32BE(1);
      if (!stream || end > HEADER_BYTES + MAX_FRAME_BYTES) return close();
      if (unread.length < end) return;
      const data = unread.subarray(HEADER_BYTES, end);
      unread = unread.subarray(end);
      stream.push(data);
    }
  });
  return { commands: streams[0], models: streams[1] };
}
