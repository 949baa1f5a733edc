// A backup is a gzipped tar of the home, with `backup/` added: a copy of the database, and the manifest.

import { execa } from "execa";
import * as z from "zod";
import { EXIT, UserError } from "../../guest/support/index.js";

export const OWN_FOLDER = "backup";
export const MANIFEST = `${OWN_FOLDER}/manifest.json`;
export const DATABASE = `${OWN_FOLDER}/state.db`;

export const manifestSchema = z.object({
  version: z.literal(1),
  /** Where the home was, as it was named and as it really was. */
  homes: z.array(z.string()),
  /** How long each journal was when the backup began. All that it names up to there is in the backup. */
  journals: z.record(z.string(), z.number()),
});
export type Manifest = z.output<typeof manifestSchema>;

/** The system's own keeps names that are not UTF-8, and every kind of link. It may say what `isHarmless`, and nothing else. */
export async function tar(
  args: string[],
  input: string = "",
  isHarmless: (line: string) => boolean = () => false,
): Promise<void> {
  const { failed, stderr, shortMessage } = await execa("tar", args, { input, env: { LC_ALL: "C" }, reject: false });
  const lines = stderr.split("\n").filter(Boolean);
  const problem = lines.find((line) => !isHarmless(line)) ?? (lines.length === 0 && shortMessage);
  if (failed && problem) throw new UserError(problem, EXIT.failed);
}
