export { git } from "./checkout.js";
