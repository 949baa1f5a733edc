// An image that lacks Node or a provider's program gets them from the guest image. They are copied once into a
// volume, which all projects on the engine share, and which sandboxes mount read-only.

import type Docker from "dockerode";
import { clip, EXIT, oneLine, sha256, UserError } from "../../../guest/support/index.js";
import { GUEST_COMMANDS, GUEST_IMAGE } from "../../compose/agent-image.js";
import { Serial } from "../../support/serial.js";
import type { DockerEngine } from "./engine.js";
import { runHelper } from "./helper-container.js";
import { LABEL } from "./labels.js";

const MOUNT_POINT = "/opt/agent-compose-programs";
const ROOT = `${MOUNT_POINT}/whole`;
export const GUEST_PROGRAMS_DIR = `${ROOT}/bin`;

/**
 * Node comes with its own loader and libraries, so the image's may be older or absent. It then takes the loader for
 * itself, which `own-path.cjs` corrects. The last rename makes a copy whole or absent, also when two daemons make one.
 */
const COPY = `set -e
if [ ! -d ${ROOT} ]; then
  copy=$(mktemp -d ${MOUNT_POINT}/partial.XXXXXX); trap 'rm -rf "$copy"' EXIT
  cd "$copy"; mkdir bin lib files
  node=$(node -p process.execPath); cp "$node" lib/node
  libraries=$(ldd "$node" | grep -o '/[^ ]*'); cp -L $libraries lib
  for library in $(dirname $(grep libc <<<"$libraries" | head -1))/lib{nss_files,nss_dns,resolv}.so.2; do
    if [ -e $library ]; then cp -L $library lib; fi
  done
  echo 'process.execPath = process.argv[0] = "${GUEST_PROGRAMS_DIR}/node"; process.execArgv.splice(0, 2);' > lib/own-path.cjs
  launcher() { printf '#!/bin/sh\\nexec %s "$@"\\n' "$2" > bin/$1; chmod 755 bin/$1; }
  launcher node "${ROOT}/$(echo lib/ld-*) --library-path ${ROOT}/lib ${ROOT}/lib/node --require ${ROOT}/lib/own-path.cjs"
  for command; do
    file=$(command -v $command) || continue; file=$(readlink -f "$file")
    source=$file; if [[ $file == */node_modules/* ]]; then source=\${file%%/node_modules/*}/node_modules; fi
    if [ ! -e "files$source" ]; then mkdir -p "files\${source%/*}"; cp -a "$source" "files$source"; fi
    if head -c 40 "$file" | grep -qa '^#!.*node'; then launcher $command "${GUEST_PROGRAMS_DIR}/node ${ROOT}/files$file"
    else launcher $command ${ROOT}/files$file; fi
  done
  chmod 755 .; mv -T "$copy" ${ROOT} || [ -d ${ROOT} ]
fi
ls ${GUEST_PROGRAMS_DIR}`;

export class GuestPrograms {
  private readonly serial = new Serial();
  /** These are the commands in each volume that this daemon has seen whole. */
  private readonly filled = new Map<string, string[]>();

  constructor(private readonly engine: DockerEngine) {}

  /** Resolves to the mount of the present guest image's programs, and their names. */
  async ensure(): Promise<{ mount: Docker.MountSettings; commands: string[] }> {
    const { Id: Image } = await this.engine.deployedImage(GUEST_IMAGE);
    const Source = `agent-compose-programs-${sha256(Image + COPY + GUEST_COMMANDS).slice(0, 12)}`;
    const mount = { Type: "volume" as const, Source, Target: MOUNT_POINT };
    const commands = await this.serial.run("", async () => {
      const known = this.filled.get(Source);
      if (known && (await this.engine.tolerant((docker) => docker.getVolume(Source).inspect()))) return known;
      await this.removeOutdated(Image);
      await this.engine.ask((docker) => docker.createVolume({ Name: Source, Labels: { [LABEL.programsOf]: Image } }));
      const { exitCode, output } = await runHelper(this.engine, ["bash", "-c", COPY, "bash", ...GUEST_COMMANDS], {
        Image,
        HostConfig: { Mounts: [mount] },
      });
      if (exitCode !== 0)
        throw new UserError(`cannot copy the programs of ${GUEST_IMAGE}: ${clip(oneLine(output), 500)}`, EXIT.failed);
      const names = output.trim().split("\n");
      this.filled.set(Source, names);
      return names;
    });
    return { mount: { ...mount, ReadOnly: true }, commands };
  }

  private async removeOutdated(image: string): Promise<void> {
    const filters = { label: [LABEL.programsOf], dangling: ["true"] };
    const { Volumes } = await this.engine.ask((docker) => docker.listVolumes({ filters }));
    for (const { Name, Labels } of Volumes ?? [])
      if (Labels[LABEL.programsOf] !== image)
        await this.engine.removeUnused((docker) => docker.getVolume(Name).remove());
  }
}
