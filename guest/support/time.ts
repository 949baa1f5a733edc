export const MINUTE = 60_000;
/** Node's timers fire at once when given more. */
export const MAX_DELAY_MS = 2 ** 31 - 1;
