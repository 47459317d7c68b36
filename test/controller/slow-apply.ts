import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterFile, eventually, temporaryDirectory } from "../support/index.ts";

export interface SlowApply {
  module: string;
  /** What a pod needs in its spec to share files with the test. */
  mount: object;
  /** Waits until an engine is in the middle of its apply. */
  begun(): Promise<unknown>;
  finish(): void;
  /** How many applies have begun. */
  count(): number;
}

/** A module whose apply lasts until the test lets it end. */
export function slowApply(): SlowApply {
  const directory = temporaryDirectory();
  chmodSync(directory, 0o777);
  const [begun, gate] = [join(directory, "begun"), join(directory, "gate")];
  const command = `echo >> ${begun}; while [ -d ${directory} ] && [ ! -f ${gate} ]; do sleep 0.2; done`;
  const finish = (): void => writeFileSync(gate, "");
  afterFile(finish);
  return {
    module: `resource "terraform_data" "slow" {\n provisioner "local-exec" {\n command = "${command}"\n }\n}\n`,
    mount: {
      volumes: [{ name: "test", hostPath: { path: directory } }],
      volumeMounts: [{ name: "test", mountPath: directory }],
    },
    begun: () => eventually(() => existsSync(begun), { timeout: 200_000 }),
    finish,
    count: () => readFileSync(begun, "utf8").length,
  };
}
