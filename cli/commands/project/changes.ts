import type { ResourceChange } from "../../../daemon/api/views.js";
import { table } from "../../support/print.js";

export function changesTable(changes: ResourceChange[]): string {
  return table(changes, {
    ID: (change) => change.short_id,
    NAME: (change) => change.name,
    TYPE: (change) => change.resource_type.replace("project_", ""),
    ACTION: (change) => change.action,
    MESSAGE: changes.some((change) => change.message) && ((change) => change.message),
  });
}
