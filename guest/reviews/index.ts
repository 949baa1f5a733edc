export { BUILT_IN_NAMES, orBuiltIn } from "./built-in.js";
export { storeRootOf } from "./files.js";
export { reviewMarkdown } from "./markdown.js";
export type { Finding } from "./read.js";
export { newsOfReview, reviewOf } from "./read.js";
export { DISMISSED_KEY, dismissedIn, isReview, SEVERITIES, withDismissed } from "./review.js";
export { reviewSarif } from "./sarif.js";
