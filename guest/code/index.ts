export { conversionsOf } from "./attributes.js";
export { type Change, changeBranch, commitOfState, createBranch, describeChange, editsOf } from "./change.js";
export {
  buildWorktree,
  Checkout,
  type CheckoutSpec,
  type CheckoutState,
  type EarlierCommand,
  foldersIn,
  removeCheckout,
  type WorktreeSpec,
} from "./checkout.js";
export { MAX_IGNORED_BYTES, MAX_IGNORED_FILES, storeLayout } from "./extras.js";
export { removeTree } from "./folders.js";
export { type Conflict, type FollowRequest, followSource } from "./follow.js";
export { AUTHOR, Git, GitError } from "./git.js";
export { DOTENV, inputsMatcher, namesText } from "./globs.js";
export {
  compareInventories,
  type Inventory,
  isFolderStamp,
  readInventory,
  saveInventory,
  sizeOfStamp,
  stampOf,
  takeInventory,
  untilClockMoves,
} from "./inventory.js";
export { moveMissing } from "./layers.js";
export { Listings, versionOf } from "./listings.js";
export { belowAny, nulSeparated, onDisk } from "./names.js";
export { checkOut, lfsFilesOf, type Pin, pinOf, pinsIn, shallowOf, submodulesOf, usesLfs } from "./pin.js";
export { claimFolder, claimFromPool, giveBack, POOL_IDLE_MS, trimPool } from "./pool.js";
export {
  fillPartialClone,
  findRepository,
  gitIn,
  isRepository,
  makeBare,
  objectFoldersOf,
  type Repository,
  repositoryAt,
  setAlternates,
} from "./repository.js";
export { runSetUp, SET_UP_MS, SHOWN_SET_UP_OUTPUT, setUpNameOf } from "./set-up.js";
export { Slot, type SlotContent } from "./slot.js";
export {
  CHANGE_BRANCHES,
  MAX_LISTED_FILES,
  Snapshots,
  type TakenSnapshot,
  TooLarge,
  type Tracker,
  tipsOf,
} from "./snapshots.js";
export { filesInside, readOverlooked } from "./status.js";
export { CodeStore, copyObjects, lfsPathOf, linkOrCopy, packOf, type StoreFiles } from "./store.js";
export {
  commitTree,
  type Difference,
  diffTrees,
  filesOfTree,
  type Merged,
  mergeCommits,
  mergeTrees,
  patchOf,
  submoduleCommit,
  treeWith,
  type Version,
  withIndex,
  writeOut,
} from "./trees.js";
