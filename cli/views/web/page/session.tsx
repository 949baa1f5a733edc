/** @jsxImportSource preact */
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Person } from "../../../../daemon/store/tokens.js";
import { Problem } from "./parts.js";
import { SIGNED_OUT, session } from "./server.js";

function SignIn({ onDone }: { onDone(person: Person): void }): VNode {
  const [error, setError] = useState<string>();
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const token = String(new FormData(event.currentTarget as HTMLFormElement).get("token")).trim();
    session.begin(token).then(onDone, (failure) => setError(failure.message));
  };
  return (
    <form onSubmit={submit}>
      <h1>Sign in</h1>
      <Problem text={error} />
      <label class="wide">
        Token
        <input name="token" type="password" required autocomplete="current-password" />
      </label>
      <p class="muted">
        An admin makes one with <code>agent-compose token add NAME --role ROLE</code>.
      </p>
      <button type="submit">Sign in</button>
    </form>
  );
}

/** Shows its children to somebody who has signed in. */
export function Session({ children }: { children: ComponentChildren }): VNode | null {
  const [person, setPerson] = useState<Person | null>();
  useEffect(() => {
    const leave = (): void => setPerson(null);
    session.read().then(setPerson, leave);
    addEventListener(SIGNED_OUT, leave);
    return () => removeEventListener(SIGNED_OUT, leave);
  }, []);
  if (person === undefined) return null;
  if (!person) return <SignIn onDone={setPerson} />;
  return (
    <>
      <p class="session muted">
        {person.name}, {person.role}{" "}
        <button type="button" onClick={() => session.end().then(() => setPerson(null))}>
          Sign out
        </button>
      </p>
      {children}
    </>
  );
}
