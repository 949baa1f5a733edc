/** @jsxImportSource preact */

import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { MARKS, shortCount, timeText } from "../../board/board.js";
import { type ChoiceProps, choosable, useScrollToChosen } from "./choice.js";
import { type Layout, layOut, NARROW, type Placed } from "./layout.js";
import { useSight } from "./sight.js";
import { CallName } from "./text.js";

/** Until its width is known. */
const NOTHING: Layout = { bands: [], frames: [], edges: "", height: 0 };

function node({ call, x, y, width, height, isTile }: Placed, props: ChoiceProps): VNode {
  const tokens = call.tokens && `${shortCount(call.tokens)} tokens`;
  const word = call.isUnanswered ? "nobody answered" : call.status !== "done" && call.status;
  const facts = [word, timeText(call, props.now), tokens].filter(Boolean).join(" · ");
  return (
    <button
      key={call.index}
      type="button"
      class={`node ${isTile ? "tile" : "card"} ${call.isUnanswered ? "interrupted" : call.status}`}
      style={`left:${x}px;top:${y}px;width:${width}px;height:${height}px`}
      aria-label={isTile ? `${call.label}, ${call.status}` : undefined}
      {...choosable(call, props)}
    >
      {isTile ? <i>{MARKS[call.status]}</i> : <CallName call={call} />}
      {!isTile && <small aria-hidden="true">{facts}</small>}
    </button>
  );
}

export function Graph(props: ChoiceProps): VNode {
  const { board } = props;
  const element = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const graph = element.current as HTMLElement;
    const observer = new ResizeObserver(() => setWidth(graph.clientWidth));
    observer.observe(graph);
    setWidth(graph.clientWidth);
    return () => observer.disconnect();
  }, []);
  const { bands, frames, edges, height } = useMemo(() => (width > 0 ? layOut(board, width) : NOTHING), [board, width]);
  const nodes = bands.flatMap((band) => band.nodes);
  const isInSight = useSight(element, nodes.find(({ call }) => call.index === props.chosen?.index)?.y ?? 0);
  useScrollToChosen(props, width > 0);
  const drawn = nodes.filter(({ y }, at) => isInSight(y) || at === 0 || at === nodes.length - 1);
  return (
    <div ref={element} class={width < NARROW ? "graph narrow" : "graph"} style={`height:${height}px`}>
      {board.phases.map(({ title, detail, finished, total }, place) => (
        <div key={place} class="band" style={`height:${bands[place]?.height}px`}>
          <h3 title={detail ?? title}>{title}</h3>
          <small>{total > 0 ? `${finished} of ${total} finished` : board.ended ? "no calls" : "no calls yet"}</small>
        </div>
      ))}
      <svg aria-hidden="true" width={width} height={height}>
        <path d={edges} />
        {frames.map((frame) => (
          <rect key={frame.y} rx={10} {...frame} />
        ))}
      </svg>
      {drawn.map((placed) => node(placed, props))}
    </div>
  );
}
