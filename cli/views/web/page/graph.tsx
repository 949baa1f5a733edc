/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { MARKS, shortCount, timeText } from "../../board/board.js";
import { type ChoiceProps, choosable } from "./choice.js";
import { layOut, type Placed } from "./layout.js";

function node({ call, x, y, width, height, isTile }: Placed, props: ChoiceProps): VNode {
  const tokens = call.tokens && `${shortCount(call.tokens)} tokens`;
  const facts = [call.status !== "done" && call.status, timeText(call, props.now), tokens].filter(Boolean).join(" · ");
  return (
    <button
      key={call.index}
      type="button"
      class={`node ${isTile ? "tile" : "card"} ${call.status}`}
      style={`left:${x}px;top:${y}px;width:${width}px;height:${height}px`}
      {...choosable(call, props)}
    >
      <i>{MARKS[call.status]}</i>
      {!isTile && <b>{call.label}</b>}
      {!isTile && <small>{facts}</small>}
    </button>
  );
}

export function Graph(props: ChoiceProps): VNode {
  const { board } = props;
  const element = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(800);
  useLayoutEffect(() => {
    const graph = element.current as HTMLElement;
    const observer = new ResizeObserver(() => setWidth(graph.clientWidth));
    observer.observe(graph);
    setWidth(graph.clientWidth);
    return () => observer.disconnect();
  }, []);
  const { bands, frames, edges, height } = useMemo(() => layOut(board, width), [board, width]);
  return (
    <div ref={element} class="graph" style={`height:${height}px`}>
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
      {bands.flatMap(({ nodes }) => nodes).map((placed) => node(placed, props))}
    </div>
  );
}
