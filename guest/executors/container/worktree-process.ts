// Runs in a worktree's container, and does what the engine asks there. It ends when the engine does.

import { once } from "node:events";
import { json } from "node:stream/consumers";
import { type Checkout, CodeStore } from "../../code/index.js";
import { CapReached, type Intent, type Settle } from "../../meter/index.js";
import type { AttemptHooks } from "../../providers/index.js";
import { connectTo, prepareNode, readSandbox } from "../../support/index.js";
import { localExecutor } from "../local.js";
import { linkOver } from "./link.js";
import { mountedCheckout } from "./mounted-checkout.js";
import type { ContainerSide, ContainerStart, EngineSide } from "./protocol.js";

prepareNode();
const start = (await json(process.stdin)) as ContainerStart & { socket: string };
const socket = await connectTo(start.socket).catch(() => process.exit());
let checkout: Checkout;
let controller = new AbortController();
let requestCount = 0;

const ignore = (): void => {};

async function admit({ model, usd }: Intent): Promise<Settle> {
  const id = ++requestCount;
  const park = await engine.admit({ id, model, usd: usd() });
  if (park) throw new CapReached(park);
  return (cost) => void engine.settle({ id, usd: cost }).catch(ignore);
}

function newHooks(): AttemptHooks {
  controller = new AbortController();
  return {
    signal: controller.signal,
    admit,
    onActivity: (activity) => void engine.onActivity(activity).catch(ignore),
    onUsage: (usage, model) => void engine.onUsage({ usage, model }).catch(ignore),
  };
}

const engine = linkOver<EngineSide, ContainerSide>(socket, {
  async build({ top, prefix, storeDir, variables, ...order }) {
    const own = readSandbox();
    Object.assign(process.env, variables);
    const where = { top, prefix, store: new CodeStore(storeDir) };
    checkout = await mountedCheckout(
      start,
      own,
      where,
      { ...order.checkout, signal: controller.signal },
      order.worktree,
    );
  },
  runAgent: (request) => localExecutor(readSandbox()).runAgent(request, newHooks()),
  runCommand: (request) => localExecutor(readSandbox()).runCommand(request, newHooks()),
  take: async () => ({ state: await checkout.take(), holdsRemains: checkout.holdsRemains }),
  abort: () => controller.abort(),
});

await once(socket, "close").catch(ignore);
// What it has started is killed when it ends.
process.exit();
