export { type Change, changeBranch, commitOfState, describeChange, editsOf, giveBranch } from "./change.js";
export { buildWorktree, Checkout, type CheckoutOrder, type Left, removeTree, type WorktreeOrder } from "./checkout.js";
export { type Clash, type FollowOrder, followSource } from "./follow.js";
export { AUTHOR, Git, GitError, nulSeparated } from "./git.js";
export { inputsMatcher, namesText } from "./globs.js";
export { fileTimeNow, MAX_IGNORED_BYTES, MAX_IGNORED_FILES } from "./ignored.js";
export { addSetUp, moveMissing } from "./layers.js";
export { Listings } from "./listings.js";
export { layOut, lfsFilesOf, type Pin, pinOf, pinsIn, shallowOf, submodulesOf, usesLfs } from "./pin.js";
export { type Provenance, provenance } from "./provenance.js";
export {
  borrow,
  findRepository,
  gitIn,
  isRepository,
  makeBare,
  objectFoldersOf,
  type Repository,
  repositoryAt,
} from "./repository.js";
export { CHANGE_BRANCHES, Snapshots, TooLarge, type Tracker, tipsOf } from "./snapshots.js";
export { filesInside } from "./status.js";
export { CodeStore, handOver, lfsPathOf, linkOrCopy, packOf, type StoreFiles } from "./store.js";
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
