export { type Change, changeBranch, commitOfState, describeChange, editsOf, giveBranch } from "./change.js";
export { buildWorktree, Checkout, type CheckoutOrder, type Left, removeTree, type WorktreeOrder } from "./checkout.js";
export { Git, GitError } from "./git.js";
export { inputsMatcher, namesText } from "./globs.js";
export { fileTimeNow, MAX_IGNORED_BYTES, MAX_IGNORED_FILES } from "./ignored.js";
export { addSetUp } from "./layers.js";
export { Listings } from "./listings.js";
export { layOut, lfsFilesOf, type Pin, pinOf, pinsIn } from "./pin.js";
export { provenance } from "./provenance.js";
export { findRepository, gitIn, makeBare, type Repository, repositoryAt } from "./repository.js";
export { CHANGE_BRANCHES, Snapshots, TooLarge, type Tracker, tipsOf } from "./snapshots.js";
export { CodeStore, lfsPathOf, packOf, type StoreFiles } from "./store.js";
export {
  commitTree,
  type Difference,
  filesOfTree,
  type Merged,
  mergeCommits,
  mergeTrees,
  treeWith,
  type Version,
} from "./trees.js";
