const PER_RUN = 2 ** 32;

/** A tick orders all that happens in a chain of resumes: by the run, and then by the line of its journal. */
export const tickOf = (generation: number, line: number): number => generation * PER_RUN + line;
