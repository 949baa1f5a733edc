/** The exit codes of the command line and of the engine's own process. */
export const EXIT = { failed: 1, usage: 2, noDaemon: 3, unsupported: 4, interrupted: 130 } as const;

/** A problem that the user can mend. It is shown as its message alone, with no stack. */
export class UserError extends Error {
  override readonly name: string = "UserError";

  constructor(
    message: string,
    readonly exitCode: number = EXIT.usage,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The system's code for an error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
