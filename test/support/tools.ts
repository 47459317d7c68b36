import { fileURLToPath } from "node:url";
import { installEnvironment, LAB_ENVIRONMENT } from "../../lab/toolchain.ts";
import type { Session } from "./session.ts";

export async function installTools(): Promise<Session["prefixes"]> {
  const install = (name: string): Promise<string> =>
    installEnvironment(fileURLToPath(new URL(`../environments/${name}.yml`, import.meta.url)));
  return {
    lab: await installEnvironment(LAB_ENVIRONMENT),
    peers: await install("peers"),
    oldTerragrunt: await install("old-terragrunt"),
    newNode: await install("new-node"),
  };
}
