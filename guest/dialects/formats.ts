import { orBuiltIn } from "../reviews/built-in.js";
import type { Formats } from "../workflow/context.js";
import { readScript } from "./read-script.js";
import { findTools, readTools } from "./tools/definitions.js";

export const FORMATS: Formats = { locate: orBuiltIn, readScript, findTools, readTools };
