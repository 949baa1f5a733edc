export { adkProfiles } from "./profiles.js";
export { buildAdkWorkflow } from "./spec-workflow.js";
export { type WorkflowNodeOptions, workflowNode } from "./workflow-node.js";
