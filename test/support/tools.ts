import { fileURLToPath } from "node:url";
import { BACKENDS_ENVIRONMENT, installEnvironment, LAB_ENVIRONMENT } from "../../lab/toolchain.ts";
import type { Session } from "./session.ts";

function install(name: string): Promise<string> {
  return installEnvironment(fileURLToPath(new URL(`../environments/${name}.yml`, import.meta.url)));
}

export async function installTools(): Promise<Session["prefixes"]> {
  return {
    lab: await installEnvironment(LAB_ENVIRONMENT),
    peers: await install("peers"),
    externalProvider: await install("external-provider"),
    backends: await installEnvironment(BACKENDS_ENVIRONMENT),
  };
}

export async function installOtherVersions(): Promise<Session["otherVersions"]> {
  return {
    oldTerragrunt: await install("old-terragrunt"),
    oldTofu: await install("old-tofu"),
    newNode: await install("new-node"),
  };
}
