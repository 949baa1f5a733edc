/** A problem that the user can mend. It is shown as its message alone, with no stack. */
export class UserError extends Error {
  override readonly name: string = "UserError";

  /** `exitCode` is the command line's: 1 failed, 2 usage or precondition, 3 no daemon, 4 unsupported. */
  constructor(
    message: string,
    readonly exitCode: number = 2,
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
