// The four model protocols, as far as a scripted server needs them. `read` takes a request apart. `events` streams a
// reply, which is `{ text, limit? }` or `{ calls }`, and `whole` gives it in one piece. A call is `{ id, tool, input }`. Every
// reply costs 100 tokens of input, 40 of them cached, and 20 of output.

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
// Text comes in two pieces, as it does from a real service.
const halves = (text) => {
  const characters = [...text];
  const middle = characters.length >> 1;
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")];
};

/** A tool whose input is a text is one of Codex's free-form tools. */
const responsesCall = ({ id, tool, input, namespace }) => ({
  ...{ id, call_id: id, name: tool, namespace, status: "completed" },
  ...(typeof input === "string"
    ? { type: "custom_tool_call", input }
    : { type: "function_call", arguments: JSON.stringify(input) }),
});
const responsesItems = ({ id, text, calls }) =>
  calls?.map(responsesCall) ?? [
    { type: "message", id, role: "assistant", content: [{ type: "output_text", text, annotations: [] }] },
  ];

const responses = {
  path: /^\/v1\/responses$/,
  shell: (cmd, tools) => (tools.includes("bash") ? chat.shell(cmd) : { tool: "exec_command", input: { cmd } }),
  read: ({ input, tools = [] }) => ({
    prompt: textOf(input.findLast((item) => item.role === "user").content),
    toolOutputs: input.filter(({ type }) => type?.endsWith("_call_output")).map(({ output }) => textOf(output)),
    tools: tools.map((tool) => tool.name),
  }),
  whole: (reply) => ({
    id: reply.id,
    model: reply.model,
    status: reply.limit ? "incomplete" : "completed",
    incomplete_details: reply.limit && { reason: "max_output_tokens" },
    output: responsesItems(reply),
    usage: { input_tokens: 100, input_tokens_details: { cached_tokens: 40 }, output_tokens: 20, total_tokens: 120 },
  }),
  events(reply) {
    const place = { item_id: reply.id, output_index: 0, content_index: 0 };
    const pieces = reply.calls
      ? []
      : [
          { type: "response.content_part.added", ...place, part: { type: "output_text", text: "", annotations: [] } },
          ...halves(reply.text).map((delta) => ({ type: "response.output_text.delta", ...place, delta })),
        ];
    return [
      { type: "response.created", response: { id: reply.id, model: reply.model, created_at: 1 } },
      ...responsesItems(reply).flatMap((item, output_index) => [
        { type: "response.output_item.added", output_index, item: reply.calls ? item : { ...item, content: [] } },
        ...pieces,
        { type: "response.output_item.done", output_index, item },
      ]),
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
  events({ id, model, text, calls, limit, uncounted }) {
    const chunk = (delta, finish_reason = null, usage = undefined) => {
      const choices = [{ index: 0, delta: { role: "assistant", ...delta }, finish_reason }];
      return { id, object: "chat.completion.chunk", created: 1, model, choices, usage };
    };
    const asCall = ({ id, tool, input }, index) => ({
      ...{ index, id, type: "function" },
      function: { name: tool, arguments: JSON.stringify(input) },
    });
    const pieces = calls
      ? [chunk({ tool_calls: calls.map(asCall) })]
      : halves(text).map((content) => chunk({ content }));
    return [
      ...pieces,
      chunk({}, calls ? "tool_calls" : limit ? "length" : "stop", uncounted ? undefined : chatUsage),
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
  whole: ({ id, model, text, calls, limit }) => ({
    id,
    model,
    type: "message",
    role: "assistant",
    content: calls?.map(({ id, tool, input }) => ({ type: "tool_use", id, name: tool, input })) ?? [
      { type: "text", text },
    ],
    stop_reason: calls ? "tool_use" : limit ? "max_tokens" : "end_turn",
    usage: anthropicUsage,
  }),
  events(reply) {
    const { content, stop_reason, ...message } = anthropic.whole(reply);
    const deltasOf = ({ input, text }) =>
      input
        ? [{ type: "input_json_delta", partial_json: JSON.stringify(input) }]
        : halves(text).map((half) => ({ type: "text_delta", text: half }));
    const empty = reply.calls ? { input: {} } : { text: "" };
    return [
      { type: "message_start", message: { ...message, content: [], usage: { ...anthropicUsage, output_tokens: 1 } } },
      ...content.flatMap((block, index) => [
        { type: "content_block_start", index, content_block: { ...block, ...empty } },
        ...deltasOf(block).map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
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
  whole({ id, model, text, calls, limit }) {
    const parts = calls?.map(({ tool, input }) => ({ functionCall: { name: tool, args: input } })) ?? [{ text }];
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
    if (reply.calls) return [gemini.whole(reply)];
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
