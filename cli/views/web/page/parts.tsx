/** @jsxImportSource preact */

import type { ComponentChildren, VNode } from "preact";
import type { Role } from "../../../../daemon/store/tokens.js";
import { type Check, MARKS, type Standing, withLocalTimes } from "../../board/board.js";
import { may, type Sending } from "./server.js";

/** Runs and jobs have statuses of their own, which look like those of calls. */
const LOOKS: Record<string, Standing> = {
  completed: "done",
  succeeded: "done",
  paused: "parked",
  aborted: "skipped",
  canceled: "skipped",
  unreadable: "failed",
};

interface StatusProps {
  status: string;
  failedCount?: number;
  children?: ComponentChildren;
}

/** A run that completed with failures is not green. */
export function Status({ status, failedCount, children }: StatusProps): VNode {
  const look = status === "completed" && failedCount ? "interrupted" : (LOOKS[status] ?? (status as Standing));
  return (
    <span class={`status ${look}`}>
      <span aria-hidden="true">{MARKS[look]}</span> {children ?? status}
    </span>
  );
}

export function Problem({ text }: { text?: string }): VNode | null {
  return text ? (
    <p class="banner failed" role="alert">
      {withLocalTimes(text)}
    </p>
  ) : null;
}

interface ActionProps {
  title: string;
  sending: Sending;
  /** Asked first. */
  warning?: string;
  /** The role that it needs, by default an approver's. */
  needs?: Role;
  act(): void;
}

/** A button that takes a double click for one. If it were really disabled while busy, it would lose the focus. */
export function Action({ title, sending, warning, needs = "approver", act }: ActionProps): VNode | null {
  if (!may(needs)) return null;
  const onClick = ({ detail }: MouseEvent): void => {
    if (detail < 2 && !sending.isBusy && (!warning || confirm(warning))) act();
  };
  return (
    <button type="button" aria-disabled={sending.isBusy} onClick={onClick}>
      {title}
    </button>
  );
}

export function when(at: string | number | undefined): VNode | undefined {
  if (at === undefined) return undefined;
  const date = new Date(at);
  return <time title={date.toString()}>{date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}</time>;
}

interface CountsProps {
  counts: Record<string, number>;
  /** With this, each count is a filter. `only` is the one that is on. */
  filter?(status: string | undefined): void;
  only?: string;
}

export function Counts({ counts, filter, only }: CountsProps): VNode {
  const statuses = Object.keys(MARKS).filter((status) => counts[status] || status === only);
  return (
    <div class="counts">
      {statuses.map((status) => {
        const count = <Status key={status} status={status}>{`${counts[status] ?? 0} ${status}`}</Status>;
        if (!filter) return count;
        return (
          <button
            key={status}
            type="button"
            aria-pressed={status === only}
            onClick={() => filter(status === only ? undefined : status)}
          >
            {count}
          </button>
        );
      })}
    </div>
  );
}

export function Checks({ runId, checks }: { runId: string; checks: Check[] }): VNode {
  return (
    <div class="counts">
      {checks.length === 0 && <Status status="skipped">no command has run on these files</Status>}
      {checks.map(({ index, label, exitCode }) => (
        <a key={index} href={`#/runs/${encodeURIComponent(runId)}?call=${index}`}>
          <Status status={exitCode === 0 ? "done" : "failed"}>
            {label} {exitCode === 0 ? "passed" : "failed"}
          </Status>
        </a>
      ))}
    </div>
  );
}

export function RunLink({ runId, children }: { runId: string; children?: ComponentChildren }): VNode {
  return <a href={`#/runs/${encodeURIComponent(runId)}`}>{children ?? shortRunId(runId)}</a>;
}

/** A start of the id is enough for every command. */
export const shortRunId = (runId: string): string => /^run_[0-9a-f]{8}(?=-)/.exec(runId)?.[0] ?? runId;

interface TableProps<Row> {
  title: string;
  rows: Row[];
  columns: Record<string, (row: Row) => ComponentChildren>;
  /** Keeps a row's elements, and so the focus, when rows are added above it. */
  keyOf(row: Row): string;
  empty: string;
}

export function Table<Row>({ title, rows, columns, keyOf, empty }: TableProps<Row>): VNode {
  if (rows.length === 0) return <p class="muted">{empty}</p>;
  return (
    <div class="sheet">
      <table aria-label={title}>
        <thead>
          <tr>
            {Object.keys(columns).map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {Object.entries(columns).map(([name, read]) => (
                <td key={name} data-column={name}>
                  {read(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
