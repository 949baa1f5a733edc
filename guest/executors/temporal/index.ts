export type { AttemptInput } from "./attempt-process.js";
export type { Profile, Profiles } from "./profile.js";
export {
  type CallInput,
  type CallOutput,
  type Parcel,
  type PinnedWorkspace,
  REFUSAL,
  type RemoteCall,
  type Spent,
} from "./protocol.js";
export { connectWith, optional, settingsOf, type TemporalOptions } from "./settings.js";
export { SharedStore, spentName, spentOn } from "./shared-store.js";
export { upgradeCall } from "./upgrade.js";
