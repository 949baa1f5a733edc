import { useEffect } from "preact/hooks";
import type { Board, BoardCall } from "../../board/board.js";
import { addressNow } from "./address.js";

export interface ChoiceProps {
  board: Board;
  now: number;
  chosen?: BoardCall;
  /** `inPassing` is for a step with a key, which Back need not repeat. */
  choose(index: number, inPassing: boolean): void;
}

/** What makes an element one of the calls to choose from. Together they are one stop for Tab. */
export function choosable(call: BoardCall, { chosen, choose }: ChoiceProps) {
  return {
    "data-call": call.index,
    "aria-pressed": call.index === chosen?.index,
    tabIndex: call.index === chosen?.index ? 0 : -1,
    title: `${call.label}: ${call.status}`,
    onClick: (event: MouseEvent) => choose(call.index, event.detail === 0),
    onKeyDown: moveByKey,
  };
}

/** Brings a call into sight when a link has named it. One that was clicked has the focus, and is in sight already. */
export function useScrollToChosen({ chosen }: ChoiceProps, isDrawn: boolean): void {
  useEffect(() => {
    const node = document.querySelector(`[data-call="${Number(addressNow().query.get("call"))}"]`);
    if (node !== document.activeElement) node?.scrollIntoView({ block: "nearest" });
  }, [chosen?.index, isDrawn]);
}

function moveByKey(event: KeyboardEvent): void {
  const all = [...document.querySelectorAll<HTMLElement>("[data-call]")];
  const here = event.currentTarget as HTMLElement;
  const at = all.indexOf(here);
  const steps: Record<string, () => HTMLElement | undefined> = {
    ArrowRight: () => all[at + 1],
    ArrowLeft: () => all[at - 1],
    ArrowDown: () => nearestInNextLine(here, all.slice(at + 1)),
    ArrowUp: () => nearestInNextLine(here, all.slice(0, at).reverse()),
    Home: () => all[0],
    End: () => all.at(-1),
  };
  const step = steps[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const next = step();
  next?.focus();
  next?.click();
}

function nearestInNextLine(here: HTMLElement, others: HTMLElement[]): HTMLElement | undefined {
  const line = others.find(({ offsetTop }) => offsetTop !== here.offsetTop)?.offsetTop;
  const distance = ({ offsetLeft }: HTMLElement): number => Math.abs(offsetLeft - here.offsetLeft);
  return others.filter(({ offsetTop }) => offsetTop === line).sort((a, b) => distance(a) - distance(b))[0];
}
