/** Every reply of the scripted model then costs a dollar. */
export const prices = { m: { input: 10_000, output: 0 } };

/** For `standIn`: an agent that asks the model once, and tells nothing of what went wrong. With "wait", it then hangs. */
export async function askOnce({ prompt, fail, until }) {
  const answer = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.CODEX_API_KEY}` },
    body: JSON.stringify({ model: "m", stream: true, messages: [{ role: "user", content: prompt }] }),
  });
  await answer.text();
  if (prompt === "wait") await until("never");
  return answer.ok ? "ok" : fail("it did not work");
}
