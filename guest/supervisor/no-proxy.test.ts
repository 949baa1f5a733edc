import { expect, test } from "vitest";
import { noProxyFor } from "./no-proxy.js";

test.for([
  [{ NO_PROXY: "a" }, undefined],
  [{ https_proxy: "p", NO_PROXY: "a, localhost", no_proxy: "b" }, "a,localhost,b,127.0.0.1,::1,db"],
  [{ HTTP_PROXY: "p", no_proxy: "*" }, "*"],
])("with %j, the hosts that bypass the proxy are %s", ([env, hosts]) => {
  expect(noProxyFor(env, ["db"])).toEqual({ NO_PROXY: hosts, no_proxy: hosts });
});
