import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";

const MARGIN = 2500;
/** Time for the chosen call to be drawn first. */
const SETTLE_MS = 500;
const STEP = 500;
/** A run's heading takes at least this much of the first screen. */
const ABOVE = 180;
const AROUND_CHOSEN = 200;

/**
 * Tells which heights within a tall element are worth drawing: those in sight or near it, and those that a key can
 * reach next. The first frame has only what is in sight.
 */
export function useSight(element: RefObject<HTMLElement | null>, chosenY: number): (y: number) => boolean {
  const [top, setTop] = useState<number>();
  useEffect(() => {
    const look = (): void => setTop(Math.round(-(element.current?.getBoundingClientRect().top ?? 0) / STEP) * STEP);
    const timer = setTimeout(look, SETTLE_MS);
    addEventListener("scroll", look);
    return () => {
      clearTimeout(timer);
      removeEventListener("scroll", look);
    };
  }, []);
  const [from, to] = top === undefined ? [0, innerHeight - ABOVE] : [top - MARGIN, top + innerHeight + MARGIN];
  return (y) => (y >= from && y <= to) || Math.abs(y - chosenY) < AROUND_CHOSEN;
}
