import { fileURLToPath } from "node:url";

// Set by the build: the way from a built file to the guest bundle's folder.
declare const GUEST_BUNDLE: string;
declare const PACKAGE_VERSION: string;
declare const IMPORT: (specifier: string) => Promise<unknown>;

export function bundlePath(name: string = ""): string {
  return fileURLToPath(new URL(GUEST_BUNDLE + name, import.meta.url));
}

export function version(): string {
  return PACKAGE_VERSION;
}

/** Imports an ES module that is not part of the bundle. Code that comes from V8's cache cannot use `import()` itself. */
export function importModule<Module>(specifier: string): Promise<Module> {
  return IMPORT(specifier) as Promise<Module>;
}
