import { execa } from "execa";
import * as z from "zod";
import { clip, oneLine, parseJson } from "../../../guest/support/index.js";
import { dockerSettingsIn } from "../../support/docker-config.js";

const HUB = "https://index.docker.io/v1/";
const HELPER_WAIT_MS = 120_000;
const helperReply = z.object({ Username: z.string(), Secret: z.string() });

export interface RegistryLogin {
  serveraddress: string;
  username?: string;
  password?: string;
  identitytoken?: string;
}

/** Returns the name under which `docker login` keeps the login for an image's registry. */
export function registryOf(image: string): string {
  const [first = "", rest] = image.split("/");
  const isHost = rest !== undefined && (/[.:A-Z]/.test(first) || first === "localhost");
  return isHost && first !== "docker.io" && first !== "index.docker.io" ? first : HUB;
}

const hostOf = (address: string): string | undefined => address.replace(/^https?:\/\//, "").split("/")[0];

/** The login comes from the registry's own helper, else the one for all, else the settings file. `env` is that of whoever asks. */
export async function loginFor(
  image: string,
  env: Record<string, string | undefined>,
): Promise<RegistryLogin | undefined> {
  const serveraddress = registryOf(image);
  const { credHelpers, credsStore, auths } = dockerSettingsIn(env);
  const helper = credHelpers?.[serveraddress] ?? credsStore;
  if (helper) return fromHelper(`docker-credential-${helper}`, serveraddress, env);
  const entry =
    auths?.[serveraddress] ?? Object.entries(auths ?? {}).find(([key]) => hostOf(key) === hostOf(serveraddress))?.[1];
  if (!entry) return undefined;
  const [, username = entry.username, password = entry.password] =
    /^([^:]*):(.*)$/s.exec(Buffer.from(entry.auth ?? "", "base64").toString()) ?? [];
  return { serveraddress, username, password, identitytoken: entry.identitytoken };
}

async function fromHelper(
  program: string,
  serveraddress: string,
  env: Record<string, string | undefined>,
): Promise<RegistryLogin | undefined> {
  const options = { input: serveraddress, env, extendEnv: false, reject: false, timeout: HELPER_WAIT_MS };
  const { failed, stdout = "", stderr, code } = await execa(program, ["get"], options);
  if (failed && stdout.includes("credentials not found")) return undefined;
  if (failed)
    throw new Error(
      `${program} ${code === "ENOENT" ? "is not on the PATH" : `failed: ${clip(oneLine(stdout || String(stderr)), 300)}`}`,
    );
  const { data } = helperReply.safeParse(parseJson(stdout, `the answer of ${program}`));
  if (!data) throw new Error(`${program} did not answer with a login`);
  const { Username: username, Secret: secret } = data;
  return username === "<token>"
    ? { serveraddress, identitytoken: secret }
    : { serveraddress, username, password: secret };
}
