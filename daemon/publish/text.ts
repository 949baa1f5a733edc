import { clip, oneLine, type Secrets } from "../../guest/support/index.js";

const ZERO_WIDTH = "\u200b";
const CUT = "\n\n[cut short]";

/** Returns an agent's text as it may stand on a forge: it holds no secret, pings nobody, and gives GitLab or a bot no command. */
export function forForge(text: string, secrets: Secrets, most: number): string {
  const quiet = secrets
    .mask(text)
    .replace(/(?<![a-z\d])(@|&#0*64;|&#x0*40;|&commat;)(?!\u200b)/gi, `$1${ZERO_WIDTH}`)
    .replace(/^([ \t]*)\/(?=[a-z])/gim, `$1${ZERO_WIDTH}/`)
    .replaceAll("\0", "");
  return quiet.length <= most ? quiet : clip(quiet, most - CUT.length) + CUT;
}

export const titleForForge = (title: string, secrets: Secrets, most: number): string =>
  clip(forForge(oneLine(title), secrets, Infinity), most);
