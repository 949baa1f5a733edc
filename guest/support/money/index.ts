// It has a folder and no import, so that the web page can use it too.
export { addUsd, formatUsd } from "./usd.js";
