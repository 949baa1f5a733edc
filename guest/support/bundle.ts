import { fileURLToPath } from "node:url";

// Set by the build: the way from a built file to the guest bundle's folder.
declare const GUEST_BUNDLE: string;
declare const PACKAGE_VERSION: string;

export function bundlePath(name: string = ""): string {
  return fileURLToPath(new URL(GUEST_BUNDLE + name, import.meta.url));
}

export function version(): string {
  return PACKAGE_VERSION;
}

/** Whether a file is one of the built-in workflows, or one of their tools. */
export const isBuiltIn = (file: string): boolean => file.startsWith(bundlePath("workflows/"));
