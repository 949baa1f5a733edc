// The four model protocols, as far as a scripted server needs them. `read` takes a request apart. `events` streams a
// reply, which is `{ text, limit? }` or `{ tool, input }`, and `whole` gives it in one piece. Every reply costs 100 tokens of
// input, 40 of them cached, and 20 of output.

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
// Text comes in two pieces, as it does from a real service.
const halves = (text) => {
  const characters = [...text];
  const middle = characters.length >> 1;
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")];
};

const responsesItem = ({ id, text, tool, input, namespace }) =>
  tool
    ? {
        type: "function_call",
        id,
        call_id: id,
        name: tool,
        namespace,
        arguments: JSON.stringify(input),
        status: "completed",
      }
    : { type: "message", id, role: "assistant", content: [{ type: "output_text", text, annotations: [] }] };

const responses = {
  path: /^\/v1\/responses$/,
  shell: (cmd, tools) => (tools.includes("bash") ? chat.shell(cmd) : { tool: "exec_command", input: { cmd } }),
  read: ({ input, tools = [] }) => ({
    prompt: textOf(input.findLast((item) => item.role === "user").content),
    toolOutputs: input.filter((item) => item.type === "function_call_output").map(({ output }) => textOf(output)),
    tools: tools.map((tool) => tool.name),
  }),
  whole: (reply) => ({
    id: reply.id,
    model: reply.model,
    status: reply.limit ? "incomplete" : "completed",
    incomplete_details: reply.limit && { reason: "max_output_tokens" },
    output: [responsesItem(reply)],
    usage: { input_tokens: 100, input_tokens_details: { cached_tokens: 40 }, output_tokens: 20, total_tokens: 120 },
  }),
  events(reply) {
    const item = responsesItem(reply);
    const place = { item_id: reply.id, output_index: 0, content_index: 0 };
    const pieces = reply.tool
      ? []
      : [
          { type: "response.content_part.added", ...place, part: { type: "output_text", text: "", annotations: [] } },
          ...halves(reply.text).map((delta) => ({ type: "response.output_text.delta", ...place, delta })),
        ];
    return [
      { type: "response.created", response: { id: reply.id, model: reply.model, created_at: 1 } },
      { type: "response.output_item.added", output_index: 0, item: reply.tool ? item : { ...item, content: [] } },
      ...pieces,
      { type: "response.output_item.done", output_index: 0, item },
      { type: reply.limit ? "response.incomplete" : "response.completed", response: responses.whole(reply) },
    ];
  },
};

const chatUsage = {
  prompt_tokens: 100,
  prompt_tokens_details: { cached_tokens: 40 },
  completion_tokens: 20,
  total_tokens: 120,
};

const chat = {
  path: /^\/v1\/chat\/completions$/,
  shell: (command) => ({ tool: "bash", input: { command, description: "Run it" } }),
  read: ({ messages, tools = [] }) => ({
    prompt: textOf(messages.findLast((message) => message.role === "user").content),
    toolOutputs: messages.filter((message) => message.role === "tool").map(({ content }) => textOf(content)),
    tools: tools.map((tool) => tool.function?.name),
  }),
  whole: ({ id, model, text }) => ({
    id,
    model,
    choices: [{ message: { content: text }, finish_reason: "stop" }],
    usage: chatUsage,
  }),
  events({ id, model, text, tool, input, limit, uncounted }) {
    const chunk = (delta, finish_reason = null, usage = undefined) => {
      const choices = [{ index: 0, delta: { role: "assistant", ...delta }, finish_reason }];
      return { id, object: "chat.completion.chunk", created: 1, model, choices, usage };
    };
    const call = { index: 0, id, type: "function", function: { name: tool, arguments: JSON.stringify(input) } };

    const pieces = tool ? [chunk({ tool_calls: [call] })] : halves(text).map((content) => chunk({ content }));
    return [
      ...pieces,
      chunk({}, tool ? "tool_calls" : limit ? "length" : "stop", uncounted ? undefined : chatUsage),
      "[DONE]",
    ];
  },
};

const anthropicUsage = { input_tokens: 60, cache_read_input_tokens: 40, output_tokens: 20 };

const anthropic = {
  path: /^\/v1\/messages$/,
  shell: (command, tools) => (tools.includes("bash") ? chat.shell(command) : { tool: "Bash", input: { command } }),
  read: ({ messages, tools = [] }) => ({
    prompt: textOf(messages.findLast(({ role, content }) => role === "user" && textOf(content)).content),
    toolOutputs: messages
      .flatMap(({ content }) => content)
      .filter((block) => block.type === "tool_result")
      .map(({ content }) => textOf(content)),
    tools: tools.map((tool) => tool.name),
  }),
  whole: ({ id, model, text, tool, input, limit }) => ({
    id,
    model,
    type: "message",
    role: "assistant",
    content: [tool ? { type: "tool_use", id, name: tool, input } : { type: "text", text }],
    stop_reason: tool ? "tool_use" : limit ? "max_tokens" : "end_turn",
    usage: anthropicUsage,
  }),
  events(reply) {
    const { content, stop_reason, ...message } = anthropic.whole(reply);
    const deltas = reply.tool
      ? [{ type: "input_json_delta", partial_json: JSON.stringify(reply.input) }]
      : halves(reply.text).map((text) => ({ type: "text_delta", text }));
    const empty = reply.tool ? { input: {} } : { text: "" };
    return [
      { type: "message_start", message: { ...message, content: [], usage: { ...anthropicUsage, output_tokens: 1 } } },
      { type: "content_block_start", index: 0, content_block: { ...content[0], ...empty } },
      ...deltas.map((delta) => ({ type: "content_block_delta", index: 0, delta })),
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 20 } },
      { type: "message_stop" },
    ];
  },
};

const gemini = {
  path: /^\/v1beta\/models\/([^:]+):(?:streamG|g)enerateContent$/,
  shell: (command, tools) =>
    tools.includes("bash") ? chat.shell(command) : { tool: "run_shell_command", input: { command } },
  read: ({ contents, tools = [] }) => ({
    prompt: textOf(contents.findLast(({ role, parts }) => role === "user" && textOf(parts)).parts),
    toolOutputs: contents
      .flatMap(({ parts }) => parts)
      .flatMap(({ functionResponse: given }) => (given ? JSON.stringify(given.response) : [])),
    tools: tools.flatMap((tool) => tool.functionDeclarations ?? []).map((tool) => tool.name),
  }),
  whole({ id, model, text, tool, input, limit }) {
    const parts = [tool ? { functionCall: { name: tool, args: input } } : { text }];
    return {
      responseId: id,
      modelVersion: model,
      candidates: [{ content: { role: "model", parts }, finishReason: limit ? "MAX_TOKENS" : "STOP" }],
      usageMetadata: {
        promptTokenCount: 100,
        cachedContentTokenCount: 40,
        candidatesTokenCount: 15,
        thoughtsTokenCount: 5,
        totalTokenCount: 120,
      },
    };
  },
  events(reply) {
    if (reply.tool) return [gemini.whole(reply)];
    const [first, text] = halves(reply.text);
    return [
      { candidates: [{ content: { role: "model", parts: [{ text: first }] } }] },
      gemini.whole({ ...reply, text }),
    ];
  },
};

export const WIRES = { responses, chat, anthropic, gemini };

/** What OpenAI's strict mode would object to in a schema, by its documented rules. */
export function strictModeObjection(schema, isRoot = true) {
  if (isRoot && schema.type !== "object") return "the root must be an object";
  if (!schema.type && !schema.anyOf) return "a schema must have a type";
  if ([schema.type].flat().includes("object")) {
    if (schema.additionalProperties !== false) return "additionalProperties must be false";
    if (Object.keys(schema.properties).some((name) => !schema.required?.includes(name)))
      return "every property must be required";
  }
  const children = [
    ...Object.values(schema.properties ?? {}),
    ...(schema.anyOf ?? []),
    ...(schema.items ? [schema.items] : []),
  ];
  return children.map((child) => strictModeObjection(child, false)).find(Boolean);
}
