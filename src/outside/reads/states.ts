/** The states that a run has read: the stack's own, and those of others. */
import { isAbsolute, posix, relative, resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import type { State } from "../../engine/formats/state.ts";
import { localStateFile } from "../../engine/local-backend.ts";
import { bearsOnConnection, providerConnection } from "../../provider/connection.ts";
import { isEmpty, textAt } from "../../provider/values.ts";
import { argumentsFor } from "./kubernetes.ts";
import type { Read, Scene } from "./read.ts";

export interface Backend {
  type: string;
  config: Record<string, unknown>;
  workspace: string;
}

/** Where an engine ran, and in which environment. */
export interface EngineSite {
  root: string;
  working: string;
  env: NodeJS.ProcessEnv;
}

type Located = Pick<Extract<Read, { name: string }>, "source" | "given">;

export function ownStateRead(backend: Backend | undefined, { lineage, serial }: State, site: EngineSite): Read {
  const located = (backend && locate(backend, site)) ?? { source: { kind: "engine-state" }, given: {} };
  // The engine has many ways to get credentials for S3 that a probe does not have.
  const optional = located.source.kind === "s3-state" || undefined;
  return { name: "its state", own: true, ...located, saw: { lineage, serial }, optional };
}

/** `isFollowed` says of some outputs that they are a dependency's, which the ledger follows already. */
export function remoteStateReads(
  { resources }: Scene,
  site: EngineSite,
  isFollowed: (outputs: unknown) => boolean,
): Read[] {
  return resources.flatMap(({ address, mode, type, values = {} }) => {
    if (mode !== "data" || type !== "terraform_remote_state" || isFollowed(values.outputs)) return [];
    const config = isObject(values.config) ? values.config : {};
    const backend = { type: String(values.backend), config, workspace: textAt(values, "workspace") ?? "default" };
    return otherStateRead(`the state behind ${address}`, backend, site, { outputs: values.outputs });
  });
}

export function otherStateRead(name: string, backend: Backend, site: EngineSite, saw?: unknown): Read {
  const located = locate(backend, site);
  return located
    ? { name, ...located, saw }
    : { unprobed: `${name}: only the engine can read it, from the ${backend.type} backend` };
}

function locate({ type, config, workspace }: Backend, site: EngineSite): Located | undefined {
  const { root, working, env } = site;
  const setting = (name: string, variable: string, otherwise: string): string =>
    textAt(config, name) ?? (env[variable] || otherwise);
  switch (type) {
    case "local": {
      const file = resolve(working, localStateFile(config, workspace));
      // A relative path that leaves the fleet is still one from each checkout.
      const fixed = isAbsolute(textAt(config, "path") ?? "") && relative(root, file).startsWith("..");
      return { source: { kind: "local-state", file: fixed ? file : relative(root, file) }, given: {} };
    }
    case "pg": {
      const schema = setting("schema_name", "PG_SCHEMA_NAME", "terraform_remote_state");
      const table = setting("table_name", "PG_TABLE_NAME", "states");
      return { source: { kind: "pg-state", schema, table, workspace }, given: { conn_str: config.conn_str } };
    }
    case "kubernetes": {
      const namespace = setting("namespace", "KUBE_NAMESPACE", "default");
      const name = `tfstate-${workspace}-${config.secret_suffix}`;
      const given = clusterOf(config, site);
      return given && { source: { kind: "kubernetes-state", namespace, name }, given };
    }
    case "s3": {
      const [bucket, key, prefix = "env:"] = ["bucket", "key", "workspace_key_prefix"].map((one) =>
        textAt(config, one),
      );
      const takesRole = ["assume_role", "assume_role_with_web_identity", "role_arn"].some(
        (one) => !isEmpty(config[one]),
      );
      if (!bucket || !key || takesRole) return undefined;
      const { region, profile, access_key, secret_key, token, insecure, custom_ca_bundle } = config;
      const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_S3_ENDPOINT || env.AWS_ENDPOINT_URL;
      return {
        source: { kind: "s3-state", bucket, key: workspace === "default" ? key : posix.join(prefix, workspace, key) },
        given: {
          ...{ region, profile, access_key, secret_key, token, insecure, custom_ca_bundle },
          s3_endpoint: textAt(config, "endpoints", "s3") ?? textAt(config, "endpoint") ?? endpoint,
          use_path_style: config.use_path_style ?? config.force_path_style,
        },
      };
    }
    default:
      return undefined;
  }
}

function clusterOf(config: Backend["config"], { working, env }: EngineSite): Located["given"] | undefined {
  const isSet = (value: unknown): boolean => value !== null && !(Array.isArray(value) && value.length === 0);
  const given = Object.fromEntries(
    Object.entries(config).filter(([name, value]) => bearsOnConnection(name) && isSet(value)),
  );
  try {
    const client = providerConnection(given, { helm: false, directory: working, env });
    return argumentsFor({ client, given, helm: false });
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}
