export {
  type ContainerLoss,
  type ContainerNews,
  type ContainerStart,
  JOB_WORKSPACE,
  SET_UP_ENDED,
  type WantedContainer,
  type WorktreeContainers,
} from "./container/protocol.js";
export type { CallRunner, CommandRequest, Executed, Executor } from "./executor.js";
