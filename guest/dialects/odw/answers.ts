import { schemaCheck } from "../../providers/schema/check.js";
import type { Json, JsonObject } from "../../support/json.js";
import { type Library, type Resource, type ResourceType, resourceNamed } from "./discovery.js";
import type { Project } from "./project.js";
import { type Routed, routeCall } from "./routing.js";

/** What the prelude can ask of the host while a script runs. */
export interface Ask {
  (question: { what: "start" }): void;
  (question: { what: "route"; call: { provider?: unknown } }): Routed;
  (question: { what: "find"; type: ResourceType; name: string }): Resource;
  /** Says what is wrong with the value, if anything is. */
  (question: { what: "check"; schema: JsonObject; value: Json }): string | undefined;
}

type Question =
  | { what: "start" }
  | { what: "route"; call: { provider?: unknown } }
  | { what: "find"; type: ResourceType; name: string }
  | { what: "check"; schema: JsonObject; value: Json };

export function answersFor(project: Project, library: Library, hooks: { onStart(): void; onDefaultProvider(): void }) {
  return (question: Question): unknown => {
    switch (question.what) {
      case "start":
        return void hooks.onStart();
      case "route":
        if (question.call.provider === undefined) hooks.onDefaultProvider();
        return routeCall(project, question.call);
      case "find":
        return resourceNamed(library[question.type], question.name);
      case "check":
        return schemaCheck(question.schema)(question.value);
    }
  };
}
