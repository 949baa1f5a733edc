import type { Home } from "../support/home.js";
import type { DockerEngine } from "./docker/engine.js";
import type { Driver } from "./driver.js";
import { LocalDriver } from "./local/local-driver.js";

/** Where a sandbox is. */
export interface DriverAddress {
  driver: "docker" | "local";
  docker_host: string | null;
}

/** The drivers in use. dockerode is large, and is loaded when a project first needs it. */
export class Drivers {
  private readonly local: Driver;
  private readonly dockers = new Map<string | null, Promise<{ engine: DockerEngine; driver: Driver }>>();

  constructor(private readonly home: Home) {
    this.local = new LocalDriver(home);
  }

  async at(site: DriverAddress): Promise<Driver> {
    return site.driver === "local" ? this.local : (await this.docker(site.docker_host)).driver;
  }

  docker(host: string | null): Promise<{ engine: DockerEngine; driver: Driver }> {
    const loading =
      this.dockers.get(host) ??
      Promise.all([import("./docker/engine.js"), import("./docker/docker-driver.js")]).then(
        ([{ DockerEngine }, { DockerDriver }]) => {
          const engine = new DockerEngine(host ?? undefined);
          return { engine, driver: new DockerDriver(engine, this.home) };
        },
      );
    this.dockers.set(host, loading);
    return loading;
  }
}
