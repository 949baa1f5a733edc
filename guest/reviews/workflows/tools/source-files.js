import { execFileSync } from "node:child_process";
import { lstatSync } from "node:fs";

const MAX_BYTES = 512 * 1024;
const NOT_SOURCE =
  /(^|\/)(node_modules|vendor|third_party|dist|\.agent-compose)\/|(^|\/)\.[^/]*$|\.min\.\w+$|[.-]lock(\.\w+)?$|\.(md|rst|txt|json|csv|svg|map|snap|sum)$|(^|\/)LICEN[CS]E/i;

export default defineTool({
  id: "agent-compose-source-files",
  description: "The repository's source files",
  inputSchema: { type: "object", properties: { paths: { type: "array", items: { type: "string" } } } },
  cacheable: false,
  run({ paths }) {
    const specs = (paths ?? []).map((glob) => (glob.startsWith("!") ? `:(exclude,glob)${glob.slice(1)}` : `:(glob)${glob}`));
    const args = ["ls-files", "-z", "--eol", "--cached", "--others", "--exclude-standard", "--", ...specs];
    const entries = execFileSync("git", args, { encoding: "utf8", maxBuffer: 256 * 1024 * 1024 }).split("\0");
    const texts = entries.filter((entry) => entry && !/^\S+\s+w\/-text/.test(entry)).map((entry) => entry.slice(entry.indexOf("\t") + 1));
    const isNamed = paths?.some((glob) => !glob.startsWith("!"));
    return [...new Set(texts)].sort().filter((path) => {
      const stats = lstatSync(path, { throwIfNoEntry: false });
      return stats?.isFile() && stats.size > 0 && stats.size <= MAX_BYTES && (isNamed || !NOT_SOURCE.test(path));
    });
  },
});
