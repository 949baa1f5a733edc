import { importModule } from "../guest/support/bundle.js";
import { messageOf, UserError } from "../guest/support/errors.js";

/** The parts that are bundled apart, so that their libraries cost no other command's start. */
interface Entries {
  dashboard: typeof import("./dashboard/open.js");
  web: typeof import("./web/server.js");
  mcp: typeof import("./mcp/server.js");
}

export async function withEntry<Name extends keyof Entries, Result>(
  name: Name,
  use: (entry: Entries[Name]) => Result,
): Promise<Awaited<Result>> {
  try {
    return await use(await importModule<Entries[Name]>(new URL(`./${name}.mjs`, import.meta.url).href));
  } catch (error) {
    // That bundle has a UserError class of its own.
    const { exitCode } = error as Partial<UserError>;
    throw exitCode === undefined ? error : new UserError(messageOf(error), exitCode);
  }
}
