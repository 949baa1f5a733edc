// What can be told of a call from the parts of it that are written out.

import type { AnyNode, ObjectExpression } from "acorn";
import * as z from "zod";
import { type Source, SourceError } from "../../isolate/index.js";
import { didYouMean, type Json } from "../../support/index.js";
import { literalIfAny } from "../meta.js";
import { isFunction, keyOf, propertyOf } from "../syntax.js";
import { choice } from "./config-schema.js";

const filled = z.string("must be text").trim().min(1, "must not be blank");
const positive = z.int("must be a whole number from 1").min(1, "must be a whole number from 1");
const failureMode = z.enum(["throw", "settled"], 'must be "throw" or "settled"');
const map = z.record(z.string(), z.json(), "must be an object");
const any = z.unknown();

interface Shape {
  keys: Record<string, z.ZodType>;
  required: string[];
  /** It may have other keys too. */
  isOpen?: boolean;
}

export const permissions = z.strictObject(
  { mode: z.literal("dangerously-full-access", 'must be "dangerously-full-access"') },
  'must be { mode: "dangerously-full-access" }',
);

const SHAPES = {
  "agent()": {
    keys: { prompt: filled, permissions, thinkingEffort: choice.shape.thinkingEffort },
    required: ["prompt"],
    isOpen: true,
  },
  "workflow()": {
    keys: {
      name: filled.regex(/^[^/\\]*$/, "must be a workflow's name, and no path"),
      args: any,
      failureMode,
      timeoutMs: positive,
      concurrency: positive,
      metadata: map,
    },
    required: ["name"],
  },
  "tool()": {
    keys: { definition: filled, args: any, id: any, label: any, timeoutMs: positive, failureMode, metadata: map },
    required: ["definition", "args"],
  },
  "loop()": {
    keys: { label: filled, initialState: any, options: map, run: z.never("must be a function") },
    required: ["label", "initialState", "options", "run"],
  },
  "a loop's options": { keys: { maxRounds: positive, failureMode, timeoutMs: positive }, required: ["maxRounds"] },
  "a round's result": {
    keys: { done: z.boolean("must be true or false"), result: z.never("has no place here") },
    required: ["done", "nextState"],
    isOpen: true,
  },
  "a stage": { keys: { name: filled }, required: ["name", "run"], isOpen: true },
  "a pipeline's options": {
    keys: {
      label: any,
      strategy: z.enum(["item-streaming", "stage-barrier"]),
      concurrency: positive,
      stageConcurrency: any,
      preserveOrder: any,
      failFast: any,
    },
    required: [],
  },
} satisfies Record<string, Shape>;

export function checkLiteral(source: Source, object: AnyNode | null | undefined, what: keyof typeof SHAPES): void {
  if (object?.type !== "ObjectExpression") return;
  const { keys, required, isOpen }: Shape = SHAPES[what];
  for (const property of object.properties) {
    if (property.type !== "Property" || property.computed) continue;
    const key = String(keyOf(property.key));
    const schema = Object.hasOwn(keys, key) ? keys[key] : undefined;
    if (!schema && !isOpen)
      throw SourceError.at(source, property, `${what}: unsupported key '${key}'.${didYouMean(key, Object.keys(keys))}`);
    const value = literalIfAny(source, property.value);
    const [issue] = (value === undefined ? undefined : schema?.safeParse(value).error?.issues) ?? [];
    if (issue)
      throw SourceError.at(
        source,
        property.value,
        `${what}: ${[key, ...issue.path].join(".")} ${issue.message.replace(/^Invalid option: expected/, "must be")}`,
      );
  }
  const missing = isWrittenOut(object) && required.find((key) => !propertyOf(object, key));
  if (missing) throw SourceError.at(source, object, `${what} needs ${missing}`);
}

/** None of its keys is left to be worked out. */
const isWrittenOut = ({ properties }: ObjectExpression): boolean =>
  properties.every((one) => one.type === "Property" && !one.computed);

export function checkStages(source: Source, stages: AnyNode | undefined): void {
  const names = new Set<Json | undefined>();
  for (const stage of stages?.type === "ArrayExpression" ? stages.elements : [stages]) {
    if (stage && isFunction(stage))
      throw SourceError.at(
        source,
        stage,
        "pipeline() takes named stage objects, as in [{ name, run }], and no functions",
      );
    if (stage?.type !== "ObjectExpression") continue;
    checkLiteral(source, stage, "a stage");
    const name = literalIfAny(source, propertyOf(stage, "name"));
    if (name && names.has(name)) throw SourceError.at(source, stage, `pipeline(): duplicate stage name "${name}"`);
    names.add(name);
  }
}
