import { createInterface } from "node:readline";

/** Asks on standard error, and resolves to one line of standard input, or to nothing if that has ended. */
export async function askLine(question: string): Promise<string> {
  process.stderr.write(question);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const { value = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!process.stdin.isTTY) process.stderr.write("\n");
  return value.trim();
}
