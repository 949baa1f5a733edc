import { addCodexImage, startEngine, whyNoEngine } from "./docker-engine.mjs";

/** One engine for all `*.docker.test.ts` files. */
export default async function setup({ provide }) {
  if (process.env.TEST_DOCKER_HOST) return provide("dockerHost", process.env.TEST_DOCKER_HOST);
  if (whyNoEngine()) return console.warn(`The Docker tests are skipped: ${whyNoEngine()}.`);
  const engine = await startEngine();
  await addCodexImage(engine.host).catch(async (error) => {
    await engine.remove();
    throw error;
  });
  provide("dockerHost", engine.host);
  return engine.remove;
}
