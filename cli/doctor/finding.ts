/** `problem` keeps something that is in use from working. `absent` is missing, but nothing here needs it. */
export interface Finding {
  check: string;
  status: "ok" | "warning" | "problem" | "absent";
  detail: string;
  fix?: string;
}

export const lacking = (needed: boolean): Finding["status"] => (needed ? "problem" : "absent");
