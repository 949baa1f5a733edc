import type { JsonObject } from "../../support/json.js";

export function withSchemaInstructions(prompt: string, schema: JsonObject): string {
  return `${prompt}\n\nAnswer with one JSON value and nothing else. It must fit this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function withRepairInstructions(prompt: string, reply: string, problem: string): string {
  return `${prompt}\n\nAn earlier answer to this was refused: ${problem}\nThat answer was:\n${reply}\n\nGive a corrected answer.`;
}
