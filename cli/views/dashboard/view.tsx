import { Box, Text, type TextProps } from "ink";
import type { ReactNode } from "react";
import { oneLine, plain } from "../../../guest/support/index.js";
import {
  type Board,
  type BoardCall,
  type BoardPhase,
  clockOf,
  isFinished,
  MARKS,
  nameOf,
  shortCount,
  shortTime,
  timeText,
  tokensText,
  withLocalTimes,
} from "../board/board.js";
import type { Asking, Dashboard } from "./dashboard.js";
import { detailLines, wrapped } from "./detail-lines.js";

const LEAST = { columns: 50, rows: 12 };
const HEADER_ROWS = 3;
const FOOTER_ROWS = 2;
const MOVES = "↑↓ call  ←→ phase  f follow  Enter detail  j k scroll";

const COLOURS: Record<string, string | undefined> = {
  running: "cyan",
  done: "green",
  completed: "green",
  reused: "blue",
  failed: "red",
  aborted: "red",
  interrupted: "magenta",
  waiting: "yellow",
  parked: "yellow",
  paused: "yellow",
};

type CellProps = TextProps & { width?: number; grow?: boolean; right?: boolean };

/** One line of text, cut to fit. Without `width` or `grow`, it is as wide as its text. */
function Cell({ width, grow, right, children, wrap = "truncate-end", ...style }: CellProps): ReactNode {
  return (
    <Box
      width={grow ? 0 : width}
      flexGrow={grow ? 1 : 0}
      flexShrink={0}
      height={1}
      justifyContent={right ? "flex-end" : "flex-start"}
    >
      <Text wrap={wrap} {...(process.env.NO_COLOR ? {} : style)}>
        {children}
      </Text>
    </Box>
  );
}

function Line(props: TextProps): ReactNode {
  return (
    <Box flexShrink={0}>
      <Cell grow {...props} />
    </Box>
  );
}

/** The first of `size` rows, such that `selected` is in their middle where it can be. */
const windowStart = (selected: number, count: number, size: number): number =>
  Math.max(0, Math.min(selected - Math.floor(size / 2), count - size));

const range = (start: number, size: number, count: number): string =>
  count > size ? `${start + 1}-${Math.min(start + size, count)} of ${count}` : "";

function Rule({ title, note, width }: { title: string; note: string; width: number }): ReactNode {
  return (
    <Box flexShrink={0} width={width}>
      <Box flexShrink={1} height={1}>
        <Text wrap="truncate-end" bold={!process.env.NO_COLOR}>{`─ ${title} `}</Text>
      </Box>
      <Box flexGrow={1} borderStyle="single" borderBottom={false} borderLeft={false} borderRight={false} />
      {note && <Cell>{` ${note} ─`}</Cell>}
    </Box>
  );
}

function Header({ board }: { board: Board }): ReactNode {
  const { calls, problems, ended, runId, logs } = board;
  const finished = `${calls.filter(isFinished).length}/${calls.length} calls`;
  const totals = [
    finished,
    `${shortCount(board.tokens)} tokens`,
    board.cost,
    shortTime(clockOf(board) - board.startedAt),
  ];
  const question = calls.find((call) => call.question)?.question;
  const news = question && `Waiting for you (a): ${question.text}`;
  const report = ended && `Report: ${board.reportPath ?? `agent-compose workflow report ${runId}`}`;
  const successor = board.resumedBy.length > 0 && `Resumed by ${board.resumedBy.at(-1)} (press ])`;
  const before = board.resumedFrom && `resumes ${board.resumedFrom.slice(0, 12)} (press [)`;
  const second = [before, board.providers, board.where, board.description].filter(Boolean).join(" · ");
  return (
    <>
      <Box gap={2} flexShrink={0}>
        <Cell grow bold>
          {board.name}
        </Cell>
        <Cell color={COLOURS[board.status]}>{board.statusText}</Cell>
        <Cell>{totals.join(" · ")}</Cell>
      </Box>
      {problems.length > 0 ? (
        <Line color="red">{oneLine(withLocalTimes(problems.join(" ")))}</Line>
      ) : (
        <Line dimColor>{second}</Line>
      )}
      <Line color={news || successor ? "yellow" : undefined} wrap={report ? "truncate-middle" : "truncate-end"}>
        {oneLine(news || successor || report || (logs.at(-1) ?? runId))}
      </Line>
    </>
  );
}

function PhaseRow({ phase, place, selected }: { phase: BoardPhase; place: number; selected: boolean }): ReactNode {
  const { total, finished, failed, active } = phase;
  const atRest = failed ? "failed" : finished < total ? "interrupted" : total > 0 ? "done" : "queued";
  const status = active ? "running" : atRest;
  return (
    <Box gap={1}>
      <Cell color={COLOURS[status]}>{`${selected ? "›" : " "}${MARKS[status]}`}</Cell>
      <Cell grow bold={selected}>{`${place + 1} ${phase.title}`}</Cell>
      <Cell dimColor>{total > 0 ? `${finished}/${total}` : ""}</Cell>
    </Box>
  );
}

interface RowProps {
  /** The mark, label, status, model, tokens, cost, tools and time. */
  cells: string[];
  width: number;
  color?: string;
  bold?: boolean;
  dimColor?: boolean;
}

/** A narrow window loses the status word, which the mark repeats, then the cost and then the model. */
function CallRow({ cells, width, color, ...style }: RowProps): ReactNode {
  const [mark, label, status, model, tokens, cost, tools, time] = cells;
  return (
    <Box gap={1}>
      <Cell width={2} color={color}>
        {mark}
      </Cell>
      <Cell grow wrap="truncate-middle" {...style}>
        {label}
      </Cell>
      {width >= 75 && (
        <Cell width={11} color={color} {...style}>
          {status}
        </Cell>
      )}
      {width >= 52 && (
        <Cell width={Math.min(Math.floor(width / 4), 32)} {...style}>
          {model}
        </Cell>
      )}
      <Cell
        right
        {...style}
      >{`${tokens?.padStart(7)}${width >= 64 ? cost?.padStart(9) : ""}${tools?.padStart(6)}${time?.padStart(7)}`}</Cell>
    </Box>
  );
}

function cellsOf(call: BoardCall, selected: boolean, now: number): string[] {
  const { status, short: label = call.label, model = oneLine(call.kind), tools } = call;
  const mark = `${selected ? "›" : " "}${MARKS[call.isUnanswered ? "interrupted" : status]}`;
  // The detail has room for its marks, and for what a reused call saved.
  const cost = call.tokens === undefined ? "" : call.cost?.split(" ")[0];
  return [
    mark,
    label,
    call.isUnanswered ? "unanswered" : status,
    model,
    tokensText(call),
    cost ?? "",
    tools ? String(tools) : "",
    timeText(call, now),
  ];
}

function Lists({ dashboard, width, height }: { dashboard: Dashboard; width: number; height: number }): ReactNode {
  const { board, selection } = dashboard;
  const { phase, calls, row } = selection;
  const left = Math.min(Math.floor(width * 0.28), 34);
  const right = width - left - 2;
  const firstPhase = windowStart(phase, board.phases.length, height - 1);
  const firstCall = windowStart(row, calls.length, height - 2);
  const { title = "Calls", detail } = board.phases[phase] ?? {};
  return (
    <Box height={height} gap={2} flexShrink={0}>
      <Box flexDirection="column" width={left}>
        <Rule title="Phases" note="" width={left} />
        {board.phases.slice(firstPhase, firstPhase + height - 1).map((one, offset) => {
          const place = firstPhase + offset;
          return <PhaseRow key={place} phase={one} place={place} selected={place === phase} />;
        })}
      </Box>
      <Box flexDirection="column" width={right}>
        <Rule
          title={detail ? `${title}: ${detail}` : title}
          note={range(firstCall, height - 2, calls.length)}
          width={right}
        />
        <CallRow cells={["", "call", "status", "model", "tokens", "cost", "tools", "time"]} width={right} dimColor />
        {calls.length === 0 && <Line dimColor>{`   No calls${board.ended ? "" : " yet"}.`}</Line>}
        {calls.slice(firstCall, firstCall + height - 2).map((call) => (
          <CallRow
            key={call.index}
            cells={cellsOf(call, call === selection.call, clockOf(board))}
            width={right}
            color={COLOURS[call.status]}
            bold={call === selection.call}
          />
        ))}
      </Box>
    </Box>
  );
}

function Detail({ dashboard, width, height }: { dashboard: Dashboard; width: number; height: number }): ReactNode {
  const { call } = dashboard.selection;
  const asked = dashboard.asking?.detail && wrapped("Resume", dashboard.asking.detail, width);
  const lines =
    asked || (call ? detailLines(dashboard, call, width) : dashboard.board.logs.slice(1 - height).map(oneLine));
  const size = height - 1;
  dashboard.scroll = Math.max(0, Math.min(dashboard.scroll, lines.length - size));
  const { scroll } = dashboard;
  return (
    <Box flexDirection="column" height={height} flexShrink={0}>
      <Rule
        title={call ? `${nameOf(call)} ${call.label}` : "Log"}
        note={range(scroll, size, lines.length)}
        width={width}
      />
      {lines.slice(scroll, scroll + size).map((line, offset) => {
        const row = scroll + offset;
        return <Line key={row}>{line}</Line>;
      })}
    </Box>
  );
}

function Question({ asking: { text, choices, chosen, typed } }: { asking: Asking }): ReactNode {
  const choice = choices && `‹ ${oneLine(choices[chosen] ?? "")} ›  ${chosen + 1} of ${choices.length}`;
  return (
    <>
      <Line color="yellow" bold wrap="truncate-middle">
        {oneLine(text)}
      </Line>
      {typed === undefined ? (
        <Line>{choice ? `${choice}   ←→ choose  Enter answer  Esc cancel` : "y yes  any other key no"}</Line>
      ) : (
        <Line wrap="truncate-start">{`${plain(typed)}▏  Enter send  Esc cancel`}</Line>
      )}
    </>
  );
}

function Footer({ dashboard: { asking, notice, board } }: { dashboard: Dashboard }): ReactNode {
  if (asking) return <Question asking={asking} />;
  const own = board.control ? `p ${board.redo && !board.ended ? "cancel the redo" : board.control}  ` : "";
  const redo = board.resumedBy.length > 0 ? "" : "r redo call";
  const controls = own + (board.ended ? redo : "x stop call  X stop run  r restart  a approve");
  return (
    <>
      {notice ? (
        <Line color={notice.startsWith("Error") ? "red" : "yellow"} wrap="truncate-middle">
          {oneLine(notice)}
        </Line>
      ) : (
        <Line dimColor>{MOVES}</Line>
      )}
      <Line dimColor>{`q close  ${controls}  s save`}</Line>
    </>
  );
}

export function View({ dashboard, columns, rows }: { dashboard: Dashboard; columns: number; rows: number }): ReactNode {
  if (columns < LEAST.columns || rows < LEAST.rows)
    return (
      <Text>{`${dashboard.board.statusText}. The dashboard needs ${LEAST.columns}x${LEAST.rows}. q closes it.`}</Text>
    );
  const body = rows - HEADER_ROWS - FOOTER_ROWS;
  const detail = dashboard.showsDetail || dashboard.asking?.detail ? Math.floor(body * 0.45) : 0;
  return (
    <Box flexDirection="column" width={columns} height={rows}>
      <Header board={dashboard.board} />
      <Lists dashboard={dashboard} width={columns} height={body - detail} />
      {detail > 0 && <Detail dashboard={dashboard} width={columns} height={detail} />}
      <Footer dashboard={dashboard} />
    </Box>
  );
}
