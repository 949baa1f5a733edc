import { type Key, render, useInput } from "ink";
import { type ReactNode, useLayoutEffect } from "react";
import type { RunLocation } from "../../runs/locations.js";
import { BoardReader } from "../board/board-reader.js";
import { Dashboard } from "./dashboard.js";
import { Screen } from "./screen.js";
import { View } from "./view.js";

const NAMED = [
  "upArrow",
  "downArrow",
  "leftArrow",
  "rightArrow",
  "pageUp",
  "pageDown",
  "home",
  "end",
  "escape",
  "backspace",
  "delete",
] as const;
const CHARACTERS: Record<string, string> = { "\r": "return", "\n": "return", "\x03": "ctrl-c", "\x7f": "backspace" };

/** Keys that are typed quickly arrive as one text. */
function keysOf(input: string, key: Key): string[] {
  const named = NAMED.find((name) => key[name]);
  if (named) return [named.replace("Arrow", "")];
  return key.ctrl ? [`ctrl-${input}`] : [...input].map((character) => CHARACTERS[character] ?? character);
}

function App({ dashboard, screen }: { dashboard: Dashboard; screen: Screen }): ReactNode {
  useInput((input, key) => {
    for (const one of keysOf(input, key)) dashboard.press(one);
  });
  useLayoutEffect(() => screen.leave, [screen]); // Ink unmounts on a signal, too.
  return <View dashboard={dashboard} columns={screen.columns} rows={screen.rows} />;
}

/** Takes over the terminal until the dashboard is `closed`. */
export async function openDashboard(location: RunLocation, closesAtEnd: boolean): Promise<Dashboard> {
  const reader = new BoardReader(location);
  const dashboard = new Dashboard(reader, await reader.read(), closesAtEnd);
  const screen = new Screen(process.stdout, () => dashboard.onChange());
  const frame = (): ReactNode => <App dashboard={dashboard} screen={screen} />;
  // With `debug`, ink hands over each frame whole and erases nothing, also where CI is set.
  const stdout = screen as unknown as NodeJS.WriteStream;
  const ink = render(frame(), { stdout, debug: true, exitOnCtrlC: false, patchConsole: false });
  void ink.waitUntilExit(); // A frame that throws ends the command, instead of leaving it blank.
  dashboard.onChange = () => ink.rerender(frame());
  // This comes before any other listener, which so finds the terminal as it was.
  void dashboard.closed.then(() => {
    dashboard.onChange = () => {};
    ink.unmount();
  });
  return dashboard;
}
