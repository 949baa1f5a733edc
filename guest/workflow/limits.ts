// The limits that no option changes.

import { MB } from "../support/text.js";

/** Calls of every kind in one run, reused ones included. */
export const MAX_CALLS = 250_000;
export const MAX_LOG_LINES = 100_000;
export const MAX_NOTES = 1_000_000;
export const MAX_LOG_LENGTH = 65_536;
export const MAX_LOG_BYTES = 64 * MB;
export const MAX_LABEL_LENGTH = 200;
