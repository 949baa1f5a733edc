/** A controller that aborts when this process is asked to end, so that a run can wind down and say why. */
export function abortOnSignals(): AbortController {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(signal, () => controller.abort(`stopped by ${signal}`));
  return controller;
}
