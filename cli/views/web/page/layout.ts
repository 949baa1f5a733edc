import type { Board, BoardCall } from "../../board/board.js";
import { nodesOf } from "../../board/board.js";

// Where a run's graph is drawn: a band for each phase, and in it a row for each step of depth.

const TITLE_WIDTH = 132;
/** Below this width a phase's title stands above its calls, and not beside them. */
export const NARROW = 520;
const TITLE_HEIGHT = 20;
const PAD = 16;
const BAND_PAD = 22;
const GAP = 10;
const ROW_GAP = 32;
const CARD = { width: 168, least: 120, height: 46 };
const TILE = 22;
const TILE_GAP = 4;
/** A row that would need more lines of cards is drawn as tiles. */
const MOST_CARD_LINES = 6;

interface Point {
  x: number;
  y: number;
}

export interface Placed extends Point {
  call: BoardCall;
  width: number;
  height: number;
  isTile: boolean;
  /** Where its edges meet it. Calls that fill several lines share the two points of their frame. */
  top: Point;
  bottom: Point;
}

export interface Layout {
  bands: { y: number; height: number; nodes: Placed[] }[];
  frames: (Point & { width: number; height: number })[];
  /** An SVG path. */
  edges: string;
  height: number;
}

/** For each phase, its calls by how many calls came before them in a chain. */
function rowsOf(board: Board): BoardCall[][][] {
  const { phases, joins } = board;
  const rows = phases.map(() => new Map<number, BoardCall[]>());
  const depths = new Map<number, number>();
  const joinDepths: number[] = [];
  for (const call of nodesOf(board)) {
    const { after } = call;
    if (after !== undefined)
      joinDepths[after] ??= 1 + (joins[after] ?? []).reduce((most, one) => Math.max(most, depths.get(one) ?? 0), 0);
    const depth = joinDepths[after ?? -1] ?? 0;
    depths.set(call.index, depth);
    const row = rows[call.phase]?.get(depth) ?? [];
    row.push(call);
    rows[call.phase]?.set(depth, row);
  }
  // Calls stand in the order of those that they came after, so that a pipeline's edges do not cross.
  const order = ({ after }: BoardCall): number => joins[after ?? -1]?.[0] ?? 0;
  return rows.map((byDepth) =>
    [...byDepth].sort(([a], [b]) => a - b).map(([, row]) => row.sort((a, b) => order(a) - order(b))),
  );
}

function placeRow(row: BoardCall[], { x: start, y }: Point, room: number, frames: Layout["frames"]): Placed[] {
  const fitting = (size: number, gap: number): number => Math.max(1, Math.floor((room + gap) / (size + gap)));
  const isTile = row.length > MOST_CARD_LINES * fitting(CARD.least, GAP);
  const gap = isTile ? TILE_GAP : GAP;
  const perLine = Math.min(row.length, fitting(isTile ? TILE : CARD.least, gap));
  const width = isTile ? TILE : Math.min(CARD.width, Math.floor((room + gap) / perLine) - gap);
  const height = isTile ? TILE : CARD.height;
  const lines = Math.ceil(row.length / perLine);
  const all = { width: perLine * (width + gap) - gap, height: lines * (height + gap) - gap };
  const middle = start + room / 2;
  const left = middle - all.width / 2;
  const margin = lines > 1 || isTile ? 6 : 0;
  if (margin)
    frames.push({ x: left - margin, y: y - margin, width: all.width + 2 * margin, height: all.height + 2 * margin });
  return row.map((call, place) => {
    const x = left + (place % perLine) * (width + gap);
    const meets = margin ? middle : x + width / 2;
    const top = { x: meets, y: y - margin };
    const bottom = { x: meets, y: y + all.height + margin };
    return { call, x, y: y + Math.floor(place / perLine) * (height + gap), width, height, isTile, top, bottom };
  });
}

function curve(from: Point, to: Point): string {
  const bend = Math.max(14, Math.min(Math.abs(to.y - from.y) / 2, 40));
  return `M${from.x} ${from.y}C${from.x} ${from.y + bend} ${to.x} ${to.y - bend} ${to.x} ${to.y}`;
}

function edgesOf(nodes: Placed[], joins: number[][]): string {
  const byIndex = new Map(nodes.map((node) => [node.call.index, node]));
  const targets = new Map<number, Map<string, Point>>();
  for (const { call, top } of nodes) {
    if (call.after !== undefined)
      targets.set(call.after, (targets.get(call.after) ?? new Map()).set(`${top.x} ${top.y}`, top));
  }
  const curves = new Set<string>();
  for (const [join, points] of targets) {
    const ends = [...points.values()];
    const starts = (joins[join] ?? []).flatMap((index) => byIndex.get(index)?.bottom ?? []);
    // Many to many go through one point.
    const hub = starts.length > 1 && ends.length > 1 && hubAbove(ends);
    for (const start of starts) for (const end of hub ? [hub] : ends) curves.add(curve(start, end));
    if (hub) for (const end of ends) curves.add(curve(hub, end));
  }
  return [...curves].join("");
}

function hubAbove(points: Point[]): Point {
  const x = points.reduce((sum, point) => sum + point.x, 0) / points.length;
  return { x, y: Math.min(...points.map(({ y }) => y)) - ROW_GAP / 2 };
}

export function layOut(board: Board, width: number): Layout {
  const [x, above] = width < NARROW ? [PAD, TITLE_HEIGHT] : [TITLE_WIDTH, 0];
  const room = Math.max(CARD.least, width - x - PAD);
  const frames: Layout["frames"] = [];
  let height = 0;
  const bands = rowsOf(board).map((rows) => {
    const y = height;
    let next = y + above + BAND_PAD;
    const nodes = rows.flatMap((row) => {
      const placed = placeRow(row, { x, y: next }, room, frames);
      next = (placed[0]?.bottom.y ?? next) + ROW_GAP;
      return placed;
    });
    height = rows.length > 0 ? next - ROW_GAP + BAND_PAD : y + 56;
    return { y, height: height - y, nodes };
  });
  const all = bands.flatMap(({ nodes }) => nodes);
  return { bands, frames, edges: edgesOf(all, board.joins), height };
}
