import { useEffect, useRef, useState } from "preact/hooks";
import { type Person, ROLES, type Role } from "../../../../daemon/store/tokens.js";
import { addressNow, addressWith } from "./address.js";

/** The daemon serves it, to people who sign in. */
export const isShared = document.getElementById("page")?.dataset.shared !== undefined;
export const SIGNED_OUT = "signed-out";
const SLOW_MS = 3000;
const NOTICE_MS = 5000;
/** A button that has just changed its meaning must not take the rest of a double click. */
const LEAST_BUSY_MS = 500;

/** It says nothing about the request, and may be over at any moment. */
class Unanswered extends Error {}

/** Moves the token out of the address, so that it is in no link that is passed on. A cookie would go to other ports too. */
export function takeToken(): void {
  const [token, code] = ["token", "code"].map((name) => addressNow().query.get(name));
  if (!token && !code) return;
  if (token) localStorage.setItem("token", token);
  else trading = trade(String(code));
  history.replaceState(null, "", addressWith({ token: undefined, code: undefined }));
}

let trading: Promise<void> | undefined;

/** If the code is spent, the next request says what to do. */
async function trade(code: string): Promise<void> {
  const response = await fetch("/api/token", { method: "POST", headers: { authorization: `Bearer ${code}` } }).catch(
    () => undefined,
  );
  if (response?.ok) localStorage.setItem("token", (await response.json()).token);
}

async function exchange<Reply>(address: string, init: RequestInit, headers: object = {}): Promise<Reply> {
  await trading;
  const own: Record<string, string> = isShared
    ? { "x-agent-compose-page": "yes" }
    : { authorization: `Bearer ${localStorage.getItem("token")}` };
  const unanswered = (): never => {
    throw new Unanswered(
      `${isShared ? "The daemon" : "agent-compose ui"} does not answer, so this page is out of date.`,
    );
  };
  const response = await fetch(address, { ...init, headers: { ...own, ...headers } }).catch(unanswered);
  // A proxy answers with a page of its own.
  const reply = await response.json().catch(unanswered);
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  if (!response.ok) throw new (response.status === 503 ? Unanswered : Error)(reply.error);
  return reply;
}

/** The addresses are relative, so that a proxy can serve the page below a path. */
const request = <Reply>(path: string, init: RequestInit, headers?: object): Promise<Reply> =>
  exchange(`${isShared ? "page" : "/api"}/${path}`, init, headers);

let person: Person | undefined;
const remember = (known: Person): Person => {
  person = known;
  return known;
};

export const session = {
  read: () => exchange<Person>("session", {}).then(remember),
  begin: (token: string) =>
    exchange<Person>("session", { method: "POST" }, { authorization: `Bearer ${token}` }).then(remember),
  end: () => exchange("session", { method: "DELETE" }),
};

/** The daemon decides. This only keeps the page from offering what would be refused. */
export const may = (role: Role): boolean => !person || ROLES.indexOf(person.role) >= ROLES.indexOf(role);

/** `randomUUID` is missing on a page that is served by plain HTTP. */
const newKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join("-");

export type Ask = <Reply>(path: string) => Promise<Reply>;

/** Reads again and again while the page is visible. `read` gives null when nothing has changed. */
export function usePoll<Value>(
  read: (ask: Ask, last?: Value) => Promise<Value | null>,
  everyMs: number,
  inputs: unknown[],
): { value?: Value; error?: string } {
  const [value, setValue] = useState<Value>();
  const [error, setError] = useState<string>();
  useEffect(() => {
    const over = new AbortController();
    const { signal } = over;
    let last: Value | undefined;
    const tell = (text?: string): void => void (signal.aborted || setError(text));
    const poll = async (): Promise<void> => {
      const slow = setTimeout(
        tell,
        SLOW_MS,
        "The daemon or agent-compose ui does not answer, so this page may be out of date.",
      );
      try {
        if (!document.hidden || !last) last = (await read((path) => request(path, { signal }), last)) ?? last;
        if (!signal.aborted) setValue(last);
        tell();
      } catch (failure) {
        tell((failure as Error).message);
      }
      clearTimeout(slow);
      setTimeout(() => signal.aborted || poll(), everyMs);
    };
    void poll();
    return () => over.abort();
  }, inputs);
  return { value, error };
}

export interface Sending {
  isBusy: boolean;
  said?: string;
  error?: string;
  /** Posts, unless an earlier post is under way. `then` gives what to say of the reply. */
  send<Reply>(path: string, body: object, then: (reply: Reply) => string): Promise<void>;
}

/** What it has said goes after a while, or when `subject` changes. A refusal stays until then. */
export function useSending(subject?: unknown): Sending {
  const [isBusy, setBusy] = useState(false);
  const [notice, setNotice] = useState<{ said?: string; error?: string; stays?: boolean }>({});
  // The key outlives a request that got no answer, so that trying again cannot do it twice.
  const pending = useRef({ isBusy: false, key: newKey() }).current;
  useEffect(() => void (pending.isBusy || setNotice({})), [subject]);
  useEffect(() => {
    const timer = notice.stays ? undefined : setTimeout(setNotice, NOTICE_MS, { stays: true });
    return () => clearTimeout(timer);
  }, [notice]);
  const send: Sending["send"] = async (path, body, then) => {
    if (pending.isBusy) return;
    pending.isBusy = true;
    setBusy(true);
    setNotice({ said: "Sending…", stays: true });
    const least = new Promise((resolve) => setTimeout(resolve, LEAST_BUSY_MS));
    try {
      const init = { method: "POST", body: JSON.stringify(body) };
      setNotice({ said: then(await request(path, init, { "idempotency-key": pending.key })) });
      pending.key = newKey();
    } catch (error) {
      const stays = !(error instanceof Unanswered);
      if (stays) pending.key = newKey();
      setNotice({ error: (error as Error).message, stays });
    }
    await least;
    pending.isBusy = false;
    setBusy(false);
  };
  return { ...notice, isBusy, send };
}

/** Text that a person is typing. It outlives a reload, and its form going away for a while. */
export function useDraft(name: string): [string, (text: string) => void] {
  const [text, setText] = useState(sessionStorage.getItem(name) ?? "");
  useEffect(() => sessionStorage.setItem(name, text), [text]);
  return [text, setText];
}
