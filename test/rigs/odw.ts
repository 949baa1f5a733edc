export const CONFIG = ".open-dynamic-workflow/config.yaml";

/** An Open Dynamic Workflow file. `more` is added to its `meta`. */
export const odw = (body, name = "test", more = "") =>
  `export const meta = { name: "${name}", description: "A test", ${more} };\n${body}`;

/** Script text: `caught(fn)` gives what `fn` resolves to, or the code of what it throws. */
export const CAUGHT =
  "const caught = async (fn) => { try { return await fn(); } catch (e) { return e.code ?? e.message; } };\n";
