export { type Change, changeBranch, commitOfState, createBranch, describeChange, editsOf } from "./change.js";
export {
  buildWorktree,
  Checkout,
  type CheckoutSpec,
  type CheckoutState,
  removeTree,
  type WorktreeSpec,
} from "./checkout.js";
export { type Conflict, type FollowRequest, followSource } from "./follow.js";
export { AUTHOR, Git, GitError, nulSeparated } from "./git.js";
export { inputsMatcher, namesText } from "./globs.js";
export { fileTimeNow, MAX_IGNORED_BYTES, MAX_IGNORED_FILES } from "./ignored.js";
export { addSetUp, moveMissing } from "./layers.js";
export { Listings } from "./listings.js";
export { checkOut, lfsFilesOf, type Pin, pinOf, pinsIn, shallowOf, submodulesOf, usesLfs } from "./pin.js";
export {
  findRepository,
  gitIn,
  isRepository,
  makeBare,
  objectFoldersOf,
  type Repository,
  repositoryAt,
  setAlternates,
} from "./repository.js";
export { CHANGE_BRANCHES, Snapshots, type TakenSnapshot, TooLarge, type Tracker, tipsOf } from "./snapshots.js";
export { filesInside } from "./status.js";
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
