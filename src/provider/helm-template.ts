/** Renders what the upgrade of a `helm_release` would install, with the stack's own Helm provider. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { UserError } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import type { Change, ResourceChange } from "../engine/formats/plan.ts";
import { hasMark } from "../engine/formats/sensitive.ts";
import { readDataSource, type ScratchSite } from "../engine/scratch-module.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Served } from "../kube/discovery.ts";
import { SETS, STAND_IN } from "./helm-arguments.ts";
import { objectsIn, type Release } from "./helm-release.ts";
import { isAbsent, isEmpty, isZero, textAt, valueAt } from "./values.ts";

const FILES = ["keyring", "repository", "repository_ca_file", "repository_cert_file", "repository_key_file"];
/** The arguments of a release that decide what is rendered. `helm_template` has each under the same name. */
const ARGUMENTS = [
  ...["name", "namespace", "chart", "version", "devel", "verify", "dependency_update", "values"],
  ...["repository_username", "repository_password", "pass_credentials", ...SETS, ...FILES],
];
const CREDENTIAL = /(pass(word|wd)?|secret|token|key|crt|cert)$/i;
const PROVIDER_FILES = ["plugins_path", "registry_config_path", "repository_cache", "repository_config_path"];
/** `registry` is the name before version 3 of the provider. */
const PROVIDER_ARGUMENTS = ["registries", "registry", ...PROVIDER_FILES];

interface Target {
  client: KubeClient;
  served: Served;
  /** The known arguments of the release's provider block. */
  provider: Record<string, unknown>;
  /** Whether to add what is in the chart's `crds` directory, which is no part of a release. */
  withCrds?: boolean;
}

/** The objects, without hooks. They may hold secrets. Throws a `UserError` that says why, where it cannot render. */
export async function renderUpgrade(
  { change, provider_name: source }: ResourceChange,
  current: Release | undefined,
  { client, served, provider: written, withCrds }: Target,
  site: ScratchSite,
): Promise<ReturnType<typeof objectsIn>> {
  const { working } = site.environment.places();
  const given = templateArguments(change, current, working);
  const { gitVersion } = await client.request<{ gitVersion: string }>({ path: "/version", signal: site.signal });
  const api_versions = [...served.apiVersions, ...served.kinds.map(({ apiVersion, kind }) => `${apiVersion}/${kind}`)];
  // The provider renders without calling the cluster, so it is given no credentials.
  const provider = {
    ...withAbsolute(pick(written, PROVIDER_ARGUMENTS), PROVIDER_FILES, working),
    kubernetes: { host: client.server },
  };
  const render = (is_upgrade: boolean): Promise<string> => {
    const all = {
      ...given,
      kube_version: gitVersion,
      api_versions,
      is_upgrade,
      ...(withCrds && { include_crds: true }),
    };
    return readDataSource({ source, provider, type: "helm_template", arguments: all, attribute: "manifest" }, site);
  };
  // `lookup` finds nothing here, and many charts refuse an upgrade in which they cannot look up their old password.
  const manifest = await render(current !== undefined).catch((error: unknown) => {
    if (site.signal.aborted || !(error instanceof UserError)) throw error;
    return render(false);
  });
  try {
    return objectsIn({ manifest }).filter(({ metadata }) => !metadata.annotations?.["helm.sh/hook"]);
  } catch {
    throw new UserError("it gives no valid YAML");
  }
}

/** The planned release, as arguments for `helm_template` in another directory than `working`. */
export function templateArguments(
  change: Change,
  current: Release | undefined,
  working: string,
): Record<string, unknown> {
  const { before, after, after_unknown } = change;
  const given = pick(after, ARGUMENTS);
  const local = !given.repository && existsSync(resolve(working, String(given.chart)));
  // A chart in a directory has only the one version.
  const needed = ARGUMENTS.filter((name) => !(local && name === "version"));
  // A password that the apply will generate does not decide which objects there are.
  const secrets = Array.isArray(given.set_sensitive) ? given.set_sensitive.filter(isObject) : [];
  const standsIn =
    secrets.length > 0 &&
    secrets.every(
      ({ name, value }) => typeof name === "string" && (typeof value === "string" || CREDENTIAL.test(name)),
    );
  if (standsIn) given.set_sensitive = secrets.map((entry) => ({ ...entry, value: entry.value ?? STAND_IN }));
  const unknown = needed.filter(
    (name) => !(standsIn && name === "set_sensitive") && hasMark(valueAt(after_unknown, [name])),
  );
  if (unknown.length > 0) throw new UserError(`the plan does not know its ${unknown.join(", ")} yet`);
  if (!isEmpty(valueAt(after, ["postrender"]))) throw new UserError("it has a post-renderer");
  if ((valueAt(after, ["set_wo_revision"]) ?? 0) !== (valueAt(before, ["set_wo_revision"]) ?? 0))
    throw new UserError("its write-only values change");

  for (const name of SETS) if (Array.isArray(given[name])) given[name] = lastOfEachName(given[name]);
  const values = [given.values ?? []].flat().filter(Boolean);
  const givesNone = values.length === 0 && SETS.every((name) => !given[name]);
  const earlier = (current ? inheritedValues(after, current, givesNone) : []).map((inherited) =>
    JSON.stringify(inherited),
  );
  return { ...withAbsolute(given, local ? [...FILES, "chart"] : FILES, working), values: [...earlier, ...values] };
}

/** What Helm carries over from the current revision. `helm_template` knows nothing of that one. */
function inheritedValues(after: unknown, { values }: Release, givesNone: boolean): unknown[] {
  if (valueAt(after, ["reset_values"]) === true) return [];
  const inherited =
    valueAt(after, ["reuse_values"]) === true ? [values.chart, values.given] : givesNone ? [values.given] : [];
  return inherited.filter((one) => !isAbsent(one));
}

/** The data source takes these in no order, and refuses the empty `type` that a release defaults to. */
function lastOfEachName(entries: unknown[]): unknown[] {
  const typed = entries.filter(isObject).map(({ type, ...entry }) => (type ? { ...entry, type } : entry));
  return [...new Map(typed.map((entry) => [textAt(entry, "name"), entry])).values()];
}

function pick(values: unknown, names: string[]): Record<string, unknown> {
  return Object.fromEntries(names.map((name) => [name, valueAt(values, [name])]).filter(([, value]) => !isZero(value)));
}

function withAbsolute(values: Record<string, unknown>, names: string[], working: string): Record<string, unknown> {
  const paths = names.flatMap((name) => {
    const value = textAt(values, name);
    return value && existsSync(resolve(working, value)) ? [[name, resolve(working, value)]] : [];
  });
  return { ...values, ...Object.fromEntries(paths) };
}
