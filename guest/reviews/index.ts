export { orBuiltIn } from "./built-in.js";
export { storeRootOf } from "./files.js";
export { reviewMarkdown } from "./markdown.js";
export { reviewOf } from "./read.js";
export { isReview } from "./review.js";
export { reviewSarif } from "./sarif.js";
