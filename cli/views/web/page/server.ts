import { useEffect, useState } from "preact/hooks";

/** Moves the token out of the address, so that it is in no link that is passed on. A cookie would go to other ports too. */
export function takeToken(): void {
  const [route = "", token] = location.hash.split("?token=");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", route);
}

/** With a `body`, it is a POST. */
export async function ask<Reply>(path: string, body?: object): Promise<Reply> {
  const response = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${localStorage.getItem("token")}` },
    body: body && JSON.stringify(body),
  }).catch(() => Promise.reject(new Error("agent-compose ui does not answer, so this page is out of date.")));
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** Reads again and again while the page is visible. `read` gives null when nothing has changed. */
export function usePoll<Value>(
  read: (last?: Value) => Promise<Value | null>,
  everyMs: number,
  inputs: unknown[],
): { value?: Value; error?: string } {
  const [value, setValue] = useState<Value>();
  const [error, setError] = useState<string>();
  useEffect(() => {
    let isOver = false;
    let last: Value | undefined;
    const poll = async (): Promise<void> => {
      try {
        if (!document.hidden || !last) last = (await read(last)) ?? last;
        if (isOver) return;
        setValue(last);
        setError(undefined);
      } catch (failure) {
        if (!isOver) setError((failure as Error).message);
      }
      setTimeout(() => isOver || poll(), everyMs);
    };
    void poll();
    return () => {
      isOver = true;
    };
  }, inputs);
  return { value, error };
}

export interface Sending {
  isBusy: boolean;
  said?: string;
  error?: string;
  /** Does nothing while an earlier task is under way, so that a double click starts no second run. */
  send(task: () => Promise<string>): Promise<void>;
}

export function useSending(): Sending {
  const [state, setState] = useState<Omit<Sending, "send">>({ isBusy: false });
  const send = async (task: () => Promise<string>): Promise<void> => {
    if (state.isBusy) return;
    setState({ isBusy: true, said: "Sending…" });
    try {
      setState({ isBusy: false, said: await task() });
    } catch (error) {
      setState({ isBusy: false, error: (error as Error).message });
    }
  };
  return { ...state, send };
}
