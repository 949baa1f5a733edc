// All that the comparison of two requests ignores. Whatever is not here counts.
//
// Beside these, it ignores the paths of the checkout and of the home, outside tools' results. A result is taken byte for
// byte, but for what its own tool's entry says: a file's content can look like anything.

import { resolve } from "node:path";
import { isObject, type Json, type JsonObject } from "../../support/index.js";
import { namesFile, type Printout, printoutOf, startsOnlyReaders } from "./commands.js";
import { NoTrace } from "./trace.js";

/** Fields of a request, and of its messages and their parts. They are ids, and hints for the service's own cache. */
export const IGNORED_FIELDS = {
  request: ["client_metadata", "metadata", "prompt_cache_key", "safety_identifier", "user"],
  part: ["id", "cache_control"],
};

export interface ToolUse {
  input: Json;
  cwd: string;
  /** The place of this text among those of the result. */
  position: number;
  /** Takes the checkout's path out of a text that is known to be no file's content. */
  withoutPlaces(text: string): string;
}

/** Returns the part of a result's text that counts. It throws `NoTrace` for a use that cannot be repeated. */
type Tool = (text: string, use: ToolUse) => string;

export interface ProgramRules {
  /** What it says of the date, of its own folders and of git's state. Only a pattern's first group is ignored. */
  texts: RegExp[];
  /** The tools that can be run again. A call that uses any other has no trace. */
  tools: Record<string, Tool>;
  /** A program with a shell says here whether a line of its activity only reads files. */
  onlyReadsFiles?(activity: string): boolean;
}

const inputOf = ({ input }: ToolUse): JsonObject => (isObject(input) ? input : {});
const keyOf = (line: string): string => line.split(":", 1).join();
const byText = (a: string, b: string): number => Number(a > b) - Number(a < b);
const eachPath = (lines: string[], { withoutPlaces }: ToolUse): string[] =>
  lines.map((line) => withoutPlaces(keyOf(line)) + line.slice(keyOf(line).length));

const SIZE_AND_TIME = /^([-bcdlps][-rwxsStT]{9}\S?) +\d+ +(\S+) +(\S+) +\S+ +\w{3} +\d+ +[\d:]+ /gm;

/** The order of files is ignored. That of one file's lines stays, or is in their numbers. */
const PRINTOUTS: Record<Printout, Tool> = {
  "long listing": (text) => text.replace(/^total \S+$/gm, "").replace(SIZE_AND_TIME, "$1 $2 $3 "),
  paths: (text, { withoutPlaces }) => withoutPlaces(text).split("\n").sort().join("\n"),
  matches: (text, use) =>
    eachPath(text.split("\n"), use)
      .sort((a, b) => byText(keyOf(a), keyOf(b)))
      .join("\n"),
  "numbered matches": (text, use) => eachPath(text.split("\n"), use).sort().join("\n"),
};

const exactly: Tool = (text) => text;
/** Only what the pattern finds is the tool's own text. */
const withPathIn =
  (pattern: RegExp): Tool =>
  (text, { withoutPlaces }) =>
    text.replace(pattern, withoutPlaces);
/** A search that gives a block for each file, in which each line has its number. */
const blocksBetween =
  (separator: RegExp): Tool =>
  (text, use) =>
    text
      .split(separator)
      .map((block) => block.replace(/^.*/, use.withoutPlaces).trimEnd())
      .sort()
      .join("\0");
/** Claude's and Copilot's search, which has ripgrep's flags. */
const ripgrep =
  (isNumberedByDefault: boolean): Tool =>
  (text, use) => {
    const input = inputOf(use);
    if (namesFile([input.path, input.paths].flat(), use.cwd)) return text;
    if (input["-n"] ?? isNumberedByDefault) return PRINTOUTS["numbered matches"](text, use);
    return ["-A", "-B", "-C", "context"].some((flag) => input[flag]) ? text : PRINTOUTS.matches(text, use);
  };

function commandOutput(output: string, command: string | undefined, workdir: Json | undefined, use: ToolUse): string {
  const printout = command && printoutOf(command, resolve(use.cwd, String(workdir ?? ".")));
  return printout ? PRINTOUTS[printout](output, use) : output;
}

const STILL_RUNNING = "a command was left running";
/** The count of tokens follows from the output, and would bring the ignored sizes back. */
const CODEX_HEAD = /^Chunk ID: \w+\nWall time: [\d.]+ seconds\n(Process .*\n)Original token count: \d+\nOutput:\n/;
const CODEX_JSON =
  /"chunk_id":"\w+","wall_time_seconds":[\de.-]+,("\w+":-?\d+),"original_token_count":\d+,"output":("(?:[^"\\]|\\.)*")/g;

const codexCommand: Tool = (text, use) => {
  const [head = "", ending = ""] = CODEX_HEAD.exec(text) ?? [];
  if (ending.includes("session ID")) throw new NoTrace(STILL_RUNNING);
  const { cmd, workdir } = inputOf(use);
  return ending + commandOutput(text.slice(head.length), head && String(cmd), workdir, use);
};

/** Returns the command of a script that has no other, where that is written out in it. */
export function onlyCommandOf(script: string): { cmd?: string; workdir?: string } {
  const literal = (name: string): string | undefined => {
    const [, quoted, single] =
      new RegExp(`\\b${name}"?: ?(?:("(?:[^"\\\\]|\\\\["\\\\n])*")|'([^'\\\\]*)') ?[,}]`).exec(script) ?? [];
    return quoted ? JSON.parse(quoted) : single;
  };
  const isAlone =
    script.split("tools.").length === 2 && !/\b(for|while|map|load)\b/.test(script.replace(/"(?:[^"\\]|\\.)*"/g, ""));
  const [cmd, workdir] = [literal("cmd"), literal("workdir")];
  return isAlone && (workdir || !script.includes("workdir")) ? { cmd, workdir } : {};
}

/** Codex's newer models call tools from a small script, which prints either a command's whole result as JSON or its output. */
const codexScript: Tool = (text, use) => {
  const script = String(use.input);
  if (/\btools\b(?!\.(exec_command|view_image)\()/.test(script.replace(/"(?:[^"\\]|\\.)*"/g, "")))
    throw new NoTrace("a script used a tool that cannot be run again");
  if (use.position === 0) {
    if (text.startsWith("Script running")) throw new NoTrace(STILL_RUNNING);
    return text.replace(/^(Script \w+\n)Wall time [\d.]+ seconds\n/, "$1");
  }
  const { cmd, workdir } = onlyCommandOf(script);
  if (/\.output\b|[{,] ?output ?[,}:]|["']output["']/.test(script)) {
    // A file could hold this text too.
    if (text.includes('"wall_time_seconds":'))
      throw new NoTrace("a script printed both a command's result and its output");
    return commandOutput(text, cmd, workdir, use);
  }
  return text.replace(CODEX_JSON, (_whole, ending: string, output: string) => {
    if (ending.includes("session_id")) throw new NoTrace(STILL_RUNNING);
    return `${ending},${JSON.stringify(commandOutput(JSON.parse(output), cmd, workdir, use))}`;
  });
};

/** The folders that agent-compose makes for one launch. */
export const OUR_FOLDERS = /(?<=\/agent-compose-call-)\w{6}\b|(?<=\/agent-compose\/sessions\/)[0-9a-f]{24}\b/g;

export const PROGRAM_RULES: Record<string, ProgramRules> = {
  codex: {
    texts: [/^<environment_context>\n[\s\S]*?<current_date>([\d-]+)</d],
    tools: { exec_command: codexCommand, exec: codexScript, view_image: exactly, update_plan: exactly },
    onlyReadsFiles: startsOnlyReaders,
  },
  claude: {
    texts: [
      /^x-anthropic-billing-header: cc_version=[\d.]+\.(.*)/d,
      /^<system-reminder>\n[\s\S]*\n# gitStatus\nThis is the git status at the start ([\s\S]*?)\n\nClaude Code attached this context .*\n<\/system-reminder>\n?$/d,
      /^# Environment\n[\s\S]*\nToday's date is ([\d-]+)\.$/d,
      /^\n?You are [\s\S]*?file-based memory at `[^`]*\/projects\/([^`/]+)\/memory\/`/d,
    ],
    tools: {
      Read: withPathIn(/^(<tool_use_error>)?File does not exist\..*/),
      Grep: ripgrep(true),
      Glob: PRINTOUTS.paths,
      Skill: exactly,
      StructuredOutput: exactly,
    },
  },
  gemini: {
    texts: [
      /^<session_context>\nThis is the Gemini CLI\..*\nToday's date is (.*)/d,
      /^<session_context>\nThis is the Gemini CLI\.[\s\S]*?\/\.gemini\/tmp\/([^/\n]+)/d,
      /^You are [\s\S]*?\*\*Private Project Memory\*\* \(`[^`]*\/\.gemini\/tmp\/([^/`]+)/d,
    ],
    tools: {
      read_file: withPathIn(/^File not found: .*$/),
      read_many_files: exactly,
      list_directory: (text, use) => use.withoutPlaces(text).replace(/ \(\d+ bytes\)$/gm, ""),
      grep_search: blocksBetween(/\n---(?:\n|$)/),
      glob: PRINTOUTS.paths,
      activate_skill: exactly,
    },
  },
  opencode: {
    texts: [/^You are [\s\S]*?\n {2}Today's date: (.*)\n<\/env>/d],
    tools: {
      read: withPathIn(/^(<path>|File not found: ).*/),
      grep: blocksBetween(/\n+(?=\/)/),
      glob: PRINTOUTS.paths,
      list: PRINTOUTS.paths,
      skill: exactly,
    },
  },
  copilot: {
    texts: [
      /^<current_datetime>([^<]*)</d,
      /^You are [\s\S]*\n<session_context>\nSession folder: .*\/([0-9a-f-]{36})\n/d,
    ],
    tools: { view: exactly, grep: ripgrep(false), rg: ripgrep(false), glob: PRINTOUTS.paths, skill: exactly },
  },
  pi: {
    texts: [/^You are [\s\S]*\nCurrent date: ([\d-]+)\nCurrent working directory: .*$/d],
    tools: { read: exactly, grep: PRINTOUTS["numbered matches"], find: PRINTOUTS.paths, ls: exactly },
  },
};
