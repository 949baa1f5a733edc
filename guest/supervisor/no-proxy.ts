const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

/** A proxy cannot reach the sandbox's own loopback, where the model relay and the services are. */
export function noProxyFor(env: Record<string, string | undefined>, services: string[]): Record<string, string> {
  if (!Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name) && env[name])) return {};
  const given = [env.NO_PROXY, env.no_proxy].flatMap((hosts) => hosts?.split(/[\s,]+/) ?? []).filter(Boolean);
  // Most programs take a star for every host only when it stands alone.
  const hosts = given.includes("*") ? "*" : [...new Set([...given, ...LOOPBACK, ...services])].join(",");
  return { NO_PROXY: hosts, no_proxy: hosts };
}
