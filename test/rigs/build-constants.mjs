// What the build puts into its bundles, for tests that import the source.
Object.assign(globalThis, { PACKAGE_VERSION: "0", GUEST_BUNDLE: new URL("../../dist/guest/", import.meta.url).href });
