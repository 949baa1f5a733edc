import { oneLine, plain } from "../../guest/support/index.js";

// Everything that the command line shows goes through here, so that nobody's text can steer the terminal.

export function print(text: string): void {
  process.stdout.write(`${plain(text)}\n`);
}

/** To standard error: progress, and all else that is not the command's result. */
export function tell(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}

export function warn(text: string): void {
  tell(`warning: ${text}`);
}

/** JSON with the characters escaped that `JSON.stringify` leaves, though a terminal acts on them. */
export function safeJson(value: unknown, indent?: number): string {
  return escapeControls(JSON.stringify(value, null, indent));
}

export function escapeControls(json: string): string {
  return json.replace(
    /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g,
    (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function printJson(value: unknown): void {
  process.stdout.write(`${safeJson(value, 2)}\n`);
}

/** A `Name: value` line for each that has a value. */
export function printFields(fields: Record<string, string | undefined>): void {
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) print(`${name}: ${value}`);
}

/** A result: text as it is, anything else as JSON. */
export function printValue(value: unknown): void {
  print(typeof value === "string" ? value : safeJson(value, 2));
}

export type Columns<Row> = Record<string, ((row: Row) => string | number | boolean | undefined) | undefined | false>;

/** A column whose reader is absent is left out. */
export function table<Row>(rows: Row[], columns: Columns<Row>): string {
  const shown = Object.entries(columns).flatMap(([title, read]) => (read ? [{ title, read }] : []));
  const cells = [
    shown.map(({ title }) => title),
    ...rows.map((row) => shown.map(({ read }) => oneLine(String(read(row) ?? "")) || "-")),
  ];
  const widths = shown.map((_column, index) =>
    cells.reduce((most, line) => Math.max(most, widthOf(line[index] ?? "")), 0),
  );
  const pad = (cell: string, index: number): string => cell + " ".repeat((widths[index] ?? 0) - widthOf(cell));
  return cells.map((line) => line.map(pad).join("  ").trimEnd()).join("\n");
}

const WIDE =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Emoji_Presentation}\u3000-\u303f\uff01-\uff60]/gu;

function widthOf(text: string): number {
  return [...text].length + (text.match(WIDE)?.length ?? 0);
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const tenths = Math.round(ms / 100);
  const [hours, minutes] = [Math.floor(tenths / 36_000), Math.floor(tenths / 600) % 60];
  return `${hours ? `${hours}h` : ""}${hours || minutes ? `${minutes}m` : ""}${(tenths % 600) / 10}s`;
}

/** With commas. `toLocaleString` would load locale data, which takes longer than a short run. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${Number((bytes / 1000 ** power).toFixed(1))}${["B", "kB", "MB", "GB", "TB"][power]}`;
}
