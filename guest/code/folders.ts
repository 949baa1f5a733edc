import { rm } from "node:fs/promises";

/** Some tools make their caches read-only, which only root can delete as they are. */
export async function removeTree(dir: string | Buffer): Promise<void> {
  await rm(dir, { recursive: true, force: true }).catch(async () => {
    await (await import("execa")).execa("chmod", ["-R", "u+rwX", "--", String(dir)], { reject: false });
    await rm(dir, { recursive: true, force: true });
  });
}
