import type { Home } from "../support/home.js";
import type { DockerEngine } from "./docker/engine.js";
import type { GuestPrograms } from "./docker/guest-programs.js";
import type { Driver } from "./driver.js";
import { LocalDriver } from "./local/local-driver.js";

/** Where a sandbox is. */
export interface DriverAddress {
  driver: "docker" | "local";
  docker_host: string | null;
}

interface DockerParts {
  engine: DockerEngine;
  guestPrograms: GuestPrograms;
  driver: Driver;
}

/** The drivers in use. dockerode is large, and is loaded when a project first needs it. */
export class Drivers {
  private readonly local: Driver;
  private readonly dockers = new Map<string | null, Promise<DockerParts>>();

  constructor(private readonly home: Home) {
    this.local = new LocalDriver(home);
  }

  async at(site: DriverAddress): Promise<Driver> {
    return site.driver === "local" ? this.local : (await this.docker(site.docker_host)).driver;
  }

  docker(host: string | null): Promise<DockerParts> {
    const loading =
      this.dockers.get(host) ??
      Promise.all([
        import("./docker/engine.js"),
        import("./docker/docker-driver.js"),
        import("./docker/guest-programs.js"),
      ]).then(([{ DockerEngine }, { DockerDriver }, { GuestPrograms }]) => {
        const engine = new DockerEngine(host ?? undefined);
        const guestPrograms = new GuestPrograms(engine);
        return { engine, guestPrograms, driver: new DockerDriver(engine, this.home, guestPrograms) };
      });
    this.dockers.set(host, loading);
    return loading;
  }
}
