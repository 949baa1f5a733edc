import { Writable } from "node:stream";

// The other screen keeps the person's scrollback. With wrapping off, a character that the terminal draws wider than
// Unicode says shifts only its own line.
const ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE = "\x1b[?7h\x1b[?25h\x1b[?1049l";

/**
 * Takes whole frames from ink, and paints the lines that changed. Ink's own painter, given a frame as tall as the
 * window, clears the screen and its scrollback each time.
 */
export class Screen extends Writable {
  private lines: string[] = [];
  private isOpen = true;

  constructor(
    private readonly terminal: NodeJS.WriteStream,
    private readonly onResize: () => void,
  ) {
    super({ decodeStrings: false });
    terminal.write(ENTER);
    terminal.on("resize", this.resized);
    process.on("exit", this.leave);
  }

  get columns(): number {
    return this.terminal.columns || 80;
  }

  get rows(): number {
    return this.terminal.rows || 24;
  }

  override _write(frame: string, _encoding: string, done: () => void): void {
    if (this.isOpen && frame) {
      const given = frame.split("\n");
      const lines = Array.from({ length: this.rows }, (_line, row) => given[row] ?? "");
      const changes = lines.map((line, row) => (line === this.lines[row] ? "" : `\x1b[${row + 1};1H\x1b[2K${line}`));
      this.terminal.write(changes.join(""));
      this.lines = lines;
    }
    done();
  }

  readonly leave = (): void => {
    if (this.isOpen) this.terminal.write(LEAVE);
    this.isOpen = false;
    this.terminal.off("resize", this.resized);
    process.off("exit", this.leave);
  };

  private readonly resized = (): void => {
    this.lines = [];
    this.onResize();
  };
}
