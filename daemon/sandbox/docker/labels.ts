/** Clean-up goes by these labels, so it also finds what a daemon that died has left. */
export const LABEL = {
  home: "agent-compose.home",
  project: "agent-compose.project",
  agent: "agent-compose.agent",
  sandbox: "agent-compose.sandbox",
  fingerprint: "agent-compose.fingerprint",
  /** A service has the name of its sandbox's container. */
  serviceOf: "agent-compose.service-of",
  /** An image has the name of the set-up that made it. */
  setUp: "agent-compose.set-up",
  /** A volume has the id of the guest image whose programs it holds. */
  programsOf: "agent-compose.programs-of",
};
