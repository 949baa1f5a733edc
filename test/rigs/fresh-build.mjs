// However the tests are started, they never meet a dist/ that is older than the source.
export { build as setup } from "../../scripts/setup.mjs";
