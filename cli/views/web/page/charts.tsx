/** @jsxImportSource preact */

import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { formatUsd } from "../../../../guest/support/money/index.js";
import { type Board, type BoardCall, nodesOf, shortTime } from "../../board/board.js";
import { type ChoiceProps, choosable, useScrollToChosen } from "./choice.js";
import { Table } from "./parts.js";
import { useSight } from "./sight.js";
import { CallName } from "./text.js";

const TICKS = [0, 0.25, 0.5, 0.75, 1];

const ROW = 24;

/** A line while a call waited, and a bar while it ran. */
export function Timeline(props: ChoiceProps): VNode {
  const { board, now } = props;
  const span = Math.max(now - board.startedAt, 1);
  const stretch = (from: number, to: number): string =>
    `left:${((from - board.startedAt) / span) * 100}%;width:${(Math.max(to - from, 0) / span) * 100}%`;
  const element = useRef<HTMLDivElement>(null);
  const all = nodesOf(board);
  useScrollToChosen(props, true);
  const isInSight = useSight(element, ROW * all.findIndex(({ index }) => index === props.chosen?.index));
  return (
    <div ref={element} class="timeline" style={`height:${ROW * (all.length + 1.5)}px`}>
      <div class="axis">
        {TICKS.map((part) => (
          <span key={part}>{span < 20_000 ? `${((span * part) / 1000).toFixed(2)}s` : shortTime(span * part)}</span>
        ))}
      </div>
      {all.map((call, at) => {
        if (!isInSight(ROW * at) && at > 0 && at < all.length - 1) return null;
        const { askedAt, endedAt = now, startedAt = endedAt } = call;
        return (
          <button
            key={call.index}
            type="button"
            class={call.status}
            style={`top:${ROW * (at + 1)}px`}
            {...choosable(call, props)}
          >
            <span class="name">
              <CallName call={call} />
            </span>
            <span class="track">
              <span class="wait" style={stretch(askedAt, startedAt)} />
              <span class="bar" style={stretch(startedAt, endedAt)} />
            </span>
          </button>
        );
      })}
    </div>
  );
}

function TokensBy({ board, what, nameOf }: { board: Board; what: string; nameOf(call: BoardCall): string }): VNode {
  const groups = new Map<
    string,
    { name: string; calls: number; reused: number; tokens: number; costUsd: number; unpriced: boolean }
  >();
  for (const call of board.calls) {
    const name = nameOf(call);
    const group = groups.get(name) ?? { name, calls: 0, reused: 0, tokens: 0, costUsd: 0, unpriced: false };
    groups.set(name, group);
    group.calls++;
    group.reused += Number(call.status === "reused");
    group.tokens += call.tokens ?? 0;
    group.costUsd += call.costUsd ?? 0;
    group.unpriced ||= Boolean(call.tokens) && call.costUsd === undefined;
  }
  return (
    <Table
      title={`Tokens by ${what.toLowerCase()}`}
      rows={[...groups.values()]}
      keyOf={({ name }) => name}
      empty="No calls."
      columns={{
        [what]: ({ name }) => name,
        Calls: ({ calls }) => calls,
        Reused: ({ reused }) => reused,
        Tokens: ({ tokens }) => tokens.toLocaleString(),
        Cost: ({ costUsd, unpriced }) =>
          unpriced ? `${costUsd ? `${formatUsd(costUsd)} + ` : ""}unpriced` : formatUsd(costUsd),
        Share: ({ tokens }) => <meter max={board.tokens || 1} value={tokens} />,
      }}
    />
  );
}

export function Tokens({ board }: { board: Board }): VNode {
  return (
    <div class="tokens">
      <TokensBy board={board} what="Phase" nameOf={({ phase }) => board.phases[phase]?.title ?? ""} />
      <TokensBy board={board} what="Model" nameOf={({ model }) => model ?? "no model"} />
      <p class="muted">These are what this run paid for. A reused call cost it nothing.</p>
    </div>
  );
}
