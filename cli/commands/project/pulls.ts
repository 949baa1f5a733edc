import type { Command } from "commander";
import { formatUsd } from "../../../guest/support/money/index.js";
import { inProject } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import { type GlobalOptions, onRun } from "../../support/command.js";
import { print, printJson, table, warn } from "../../support/print.js";
import { totalText } from "../../views/board/pulls.js";
import { beforeOption, limitOption, type Paging, pagesOf, tellOfOlder } from "../paging.js";

export function addPullsCommand(program: Command): void {
  onRun(
    program
      .command("pulls")
      .description("list the pull requests that the project has made or wants to make, and what they cost")
      .addOption(limitOption(100))
      .addOption(beforeOption()),
    "pulls --limit 0",
    (options: GlobalOptions & Paging) => pulls(options),
  );
}

async function pulls({ limit, before, ...options }: GlobalOptions & Paging): Promise<void> {
  const param = { project: await projectName(options) };
  const pages = await pagesOf(limit || Infinity, before, (page) =>
    daemon().ask(inProject.pulls.$get, { param, query: { ...page, fresh: page.before ? undefined : "yes" } }),
  );
  const [rows, { total, errors }] = [pages.flatMap((page) => page.pulls), pages[0]];
  const next_before = tellOfOlder(pages, options);
  if (options.json) return printJson({ pulls: rows, total, errors, next_before });
  for (const { repository, error } of errors) warn(`${repository} may be out of date: ${error}`);
  print(
    table(rows, {
      REPOSITORY: (row) => row.repository,
      NUMBER: (row) => (row.number ? `#${row.number}` : undefined),
      STATE: (row) => row.state,
      ROUNDS: (row) => String(row.rounds),
      COST: (row) => formatUsd(row.costUsd),
      TITLE: (row) => row.title,
      URL: (row) => row.url ?? undefined,
    }),
  );
  print(`\n${totalText(total)}`);
}
