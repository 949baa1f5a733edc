import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { Home } from "../../daemon/support/home.js";
import { addUsage, costNotes, costText, NO_USAGE } from "../../guest/journal/index.js";
import { hostLedger, LEDGER_KEYS, type LedgerKey, type LedgerTotal, totalsBy } from "../../guest/meter/index.js";
import { didYouMean, plural, setting } from "../../guest/support/index.js";
import { formatUsd } from "../../guest/support/money/index.js";
import { api } from "../link/client.js";
import { daemon } from "../link/connection.js";
import { duration, type GlobalOptions, onRun, words } from "../support/command.js";
import { formatCount, print, printJson, table } from "../support/print.js";

interface UsageOptions extends GlobalOptions {
  since: number;
  by: LedgerKey[];
}

function ledgerKeys(text: string): LedgerKey[] {
  const keys = [...new Set(words(text).filter(Boolean))];
  const unknown = keys.length > 0 ? keys.find((key) => !LEDGER_KEYS.includes(key as LedgerKey)) : "";
  if (unknown === undefined) return keys as LedgerKey[];
  throw new InvalidArgumentError(`It takes some of ${LEDGER_KEYS.join(", ")}.${didYouMean(unknown, LEDGER_KEYS)}`);
}

export function addUsageCommand(program: Command): void {
  onRun(
    program
      .command("usage")
      .description("show what models cost, in sandboxes and on the host")
      .addOption(new Option("--since <duration>", "how far back").argParser(duration).default(duration("30d"), "30d"))
      .addOption(
        new Option("--by <keys>", `add up by some of ${LEDGER_KEYS.join(",")}`)
          .argParser(ledgerKeys)
          .default(["project", "workflow"], "project,workflow"),
      ),
    "usage --since 7d --by day,model",
    (options: UsageOptions) => usage(options),
  );
}

async function usage({ since: age, by, json, projectName }: UsageOptions): Promise<void> {
  const [since, home] = [Math.max(Date.now() - age, 0), new Home()];
  const keys: LedgerKey[] = projectName && !by.includes("project") ? ["project", ...by] : by;
  // Somebody who runs on the host alone has no daemon, and needs none for this.
  const all =
    existsSync(home.database) || setting("AGENT_COMPOSE_HOST")
      ? await daemon().ask(api.usage.$get, { query: { since, by: keys.join() } })
      : { rows: totalsBy(hostLedger(home.path, since), keys), caps: [], reviews: [] };
  const isMeant = ({ project }: { project?: string }): boolean => !projectName || project === projectName;
  const [rows, caps] = [(all.rows as LedgerTotal[]).filter(isMeant), all.caps.filter(isMeant)];
  const total = rows.reduce((sum, row) => addUsage(sum, row.usage), NO_USAGE);
  const reviews = all.reviews.filter(isMeant);
  if (json) return printJson({ since: new Date(since).toISOString(), rows, total, caps, reviews });
  const named = keys.map((key) => [
    key.toUpperCase(),
    (row: LedgerTotal) => row[key] || (key === "project" ? "(host)" : ""),
  ]);
  print(
    table<LedgerTotal>(rows, {
      ...Object.fromEntries(named),
      INPUT: (row) => formatCount(row.usage.inputTokens),
      CACHED: (row) => formatCount(row.usage.cachedInputTokens),
      OUTPUT: (row) => formatCount(row.usage.outputTokens),
      COST: (row) => costText(row.usage),
    }),
  );
  const notes = costNotes(total);
  print(`\nTotal: ${costText(total)}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`);
  for (const { project, count, medianCostUsd, findings, fixed } of reviews) {
    const share =
      findings > 0
        ? `${fixed} of ${plural(findings, "finding")} (${Math.round((100 * fixed) / findings)}%) fixed before the merge`
        : "no merged pull request had a finding";
    print(`Reviews, ${project}: ${count}, at a median cost of ${formatUsd(medianCostUsd)}; ${share}`);
  }
  for (const { project, agent, except, per_day, counted_usd } of caps)
    print(
      `Today, ${project}${agent ? `/${agent}` : ""}${except.length > 0 ? `, without ${except.join(", ")}` : ""}: ${formatUsd(counted_usd)} counts against its cap of ${formatUsd(per_day)}`,
    );
}
