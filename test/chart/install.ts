import { fileURLToPath } from "node:url";
import { accountEnv } from "../ledger/service-account.ts";
import { engineEnv, succeed } from "../support/index.ts";

export const CHART = fileURLToPath(new URL("../../charts/holdfast", import.meta.url));

/** Runs real Helm, which must succeed. `env` may point it at another cluster. */
export function helm(args: string[], values?: object, env?: NodeJS.ProcessEnv): Promise<string> {
  const given = values ? ["--values=-"] : [];
  return succeed("helm", [...args, ...given], { env: engineEnv(env), input: JSON.stringify(values) });
}

/**
 * Installs the chart as the release `holdfast`, without the CRDs, which test files share. Under the returned `env`, a
 * program has the rights of the release's service account and no others. Its pod starts only under `runPods`.
 */
export async function installChart(
  namespace: string,
  values: { controller?: object; [key: string]: unknown } = {},
): Promise<{ env: Record<string, string> }> {
  const controller = { crds: { terraform: false, gitRepository: false }, ...values.controller };
  const all = { image: { repository: "holdfast" }, ...values, controller };
  await helm(["upgrade", "--install", "holdfast", CHART, "--namespace", namespace], all);
  return { env: await accountEnv(namespace, "holdfast") };
}
