import { BlockList, isIP } from "node:net";

export interface Target {
  /** In lower case, with no brackets and no last dot. */
  host: string;
  port?: number;
}

/** Reads `host`, `host:port` or `[address]:port`, spelt as a URL would have it. A host may start with `*.` or `?.`. */
export function parseTarget(text: string): Target | undefined {
  const [, wildcard = "", name, port] =
    /^([*?]\.)?([\p{L}\p{N}._-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/iu.exec(text.trim()) ?? [];
  if (!name || !URL.canParse(`http://${name}`) || Number(port) > 65_535 || Number(port) === 0) return undefined;
  const host = new URL(`http://${name}`).hostname.replace(/^\[|[\].]$/g, "");
  return { host: wildcard + host, port: port ? Number(port) : undefined };
}

/** `*.example.com` stands for every name below that one, `?.example.com` for those just one label below, and an entry with no port for every port. */
export function isListed(entries: string[], { host, port }: Target): boolean {
  return entries
    .flatMap((entry) => parseTarget(entry) ?? [])
    .some((entry) => {
      const isBelow = entry.host.startsWith("*.")
        ? host.endsWith(entry.host.slice(1))
        : host.replace(/^[^.]+/, "?") === entry.host;
      const hostFits = host === entry.host || (isBelow && !isIP(host));
      return hostFits && (entry.port ?? port) === port;
    });
}

const OWN_ADDRESSES = new BlockList();
OWN_ADDRESSES.addSubnet("0.0.0.0", 8);
OWN_ADDRESSES.addSubnet("127.0.0.0", 8);
OWN_ADDRESSES.addSubnet("169.254.0.0", 16);
OWN_ADDRESSES.addSubnet("::", 127, "ipv6");
OWN_ADDRESSES.addSubnet("fe80::", 10, "ipv6");

/** Loopback and link-local. Whoever owns a listed name could point it there, so these must be listed themselves. */
export function isOwnAddress(address: string): boolean {
  return OWN_ADDRESSES.check(address, isIP(address) === 6 ? "ipv6" : "ipv4");
}
