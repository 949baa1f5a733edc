/** @jsxImportSource preact */
import type { VNode } from "preact";
import { formatUsd } from "../../../../guest/support/money/index.js";
import { totalText } from "../../board/pulls.js";
import type { PullsReply } from "../shapes.js";
import { addressNow, addressWith, pathOf } from "./address.js";
import { SubjectLink } from "./jobs.js";
import { Problem, Status, Table } from "./parts.js";
import { usePoll } from "./server.js";

const LOOKS: Record<string, string> = {
  "waiting for approval": "waiting",
  open: "running",
  failing: "failed",
  conflicting: "failed",
  merged: "done",
  closed: "skipped",
};

export function Pulls({ project }: { project: string }): VNode {
  const before = addressNow().query.get("before");
  const path = `${pathOf("projects", project, "pulls")}?${new URLSearchParams(before ? { before } : {})}`;
  const { value, error } = usePoll((ask) => ask<PullsReply>(path), 5000, [path]);
  if (!value) return <Problem text={error} />;
  return (
    <>
      <h1>Pull requests of {project}</h1>
      <Problem text={error} />
      {value.errors.map((one) => (
        <Problem key={one.repository} text={`${one.repository} may be out of date: ${one.error}`} />
      ))}
      <Table
        title="Pull requests"
        rows={value.pulls}
        keyOf={({ id }) => String(id)}
        empty=""
        columns={{
          Repository: ({ repository }) => repository,
          Number: ({ number, url }) => number && url && <SubjectLink {...{ number, url }} />,
          Title: ({ title }) => title,
          State: ({ state }) => <Status status={String(LOOKS[state])}>{state}</Status>,
          Rounds: ({ rounds }) => rounds,
          Cost: ({ costUsd }) => formatUsd(costUsd),
        }}
      />
      {value.next_before && <a href={addressWith({ before: value.next_before })}>Older</a>}
      <p>{totalText(value.total)}</p>
    </>
  );
}
