import { delimiter, resolve } from "node:path";
import { z } from "zod";
import { UserError } from "../base/errors.ts";
import { pinnedProviders } from "../engine/providers/lock-file.ts";
import type { Connection, User } from "../kube/connection.ts";
import { inClusterConnection, readKubeconfig } from "../kube/kubeconfig.ts";

/** The arguments that take a string, each with the variable that the providers read in its absence. */
const VARIABLES = {
  config_path: "KUBE_CONFIG_PATH",
  config_context: "KUBE_CTX",
  config_context_auth_info: "KUBE_CTX_AUTH_INFO",
  config_context_cluster: "KUBE_CTX_CLUSTER",
  host: "KUBE_HOST",
  insecure: "KUBE_INSECURE",
  tls_server_name: "KUBE_TLS_SERVER_NAME",
  cluster_ca_certificate: "KUBE_CLUSTER_CA_CERT_DATA",
  proxy_url: "KUBE_PROXY_URL",
  client_certificate: "KUBE_CLIENT_CERT_DATA",
  client_key: "KUBE_CLIENT_KEY_DATA",
  username: "KUBE_USER",
  password: "KUBE_PASSWORD",
  token: "KUBE_TOKEN",
};

const execSchema = z.object({
  api_version: z.string(),
  command: z.string(),
  args: z.array(z.coerce.string()).nullish(),
  env: z.record(z.string(), z.coerce.string()).nullish(),
});

/** Whether a variable only chooses a kubeconfig, or a context in it. Such a one is no secret. */
export function choosesKubeconfig(variable: string): boolean {
  return /^(KUBE_?CONFIG(_PATHS?)?|KUBE_(CTX\w*|LOAD_CONFIG_FILE)|HOME|AWS_PROFILE)$/.test(variable);
}

/** Whether an argument of a provider block bears on which cluster it reaches, or as whom. */
export function bearsOnConnection(name: string): boolean {
  return name in VARIABLES || ["config_paths", "load_config_file", "exec", "kubernetes", "dynamic"].includes(name);
}

/**
 * Whether the Helm provider of an initialised module lets `KUBE_CONFIG_PATHS` override its own arguments. It does from
 * 3.0 on. Before that it chose its kubeconfig as the Kubernetes provider does.
 */
export function prefersInheritedPaths(directory: string): boolean {
  const helm = pinnedProviders(directory).find(({ source }) => source.endsWith("/helm"));
  return helm === undefined || Number.parseInt(helm.version, 10) >= 3;
}

export function expandHome(path: string, env: NodeJS.ProcessEnv): string {
  return path.replace(/^~(?=$|\/)/, () => env.HOME ?? "~");
}

/** Whose rules choose the kubeconfig. With neither, they are the Kubernetes provider's. */
export interface Rules {
  /** `KUBE_CONFIG_PATHS` comes first: see `prefersInheritedPaths`. */
  helm: boolean;
  kubectl?: true | undefined;
}

/** Only the kubectl provider reads `KUBECONFIG`. Its `config_path` has a default, which hides `config_paths`. */
function kubeconfigPaths(given: Record<string, unknown>, rules: Rules, env: NodeJS.ProcessEnv): string[] | undefined {
  if (rules.kubectl) {
    const loads = !/^(0|f|false)$/i.test(String(given.load_config_file ?? env.KUBE_LOAD_CONFIG_FILE));
    const path = given.config_path || env.KUBE_CONFIG || env.KUBECONFIG || env.KUBE_CONFIG_PATH || "~/.kube/config";
    return loads && given.exec === undefined ? [String(path)] : undefined;
  }
  const one = [String(given.config_path ?? env.KUBE_CONFIG_PATH ?? "")].filter(Boolean);
  const many = Array.isArray(given.config_paths) ? given.config_paths.map(String) : [];
  const inherited = env.KUBE_CONFIG_PATHS?.split(delimiter).filter(Boolean) ?? [];
  return (rules.helm ? [inherited, [...one, ...many]] : [one, many, inherited]).find(({ length }) => length > 0);
}

/** The connection that a provider makes of these arguments, in an engine that runs in `directory`. */
export function providerConnection(
  given: Record<string, unknown>,
  { directory, env, ...rules }: Rules & { directory: string; env: NodeJS.ProcessEnv },
): Connection {
  const text = (name: keyof typeof VARIABLES): string | undefined =>
    String(given[name] ?? env[VARIABLES[name]] ?? "") || undefined;
  const choice = {
    context: text("config_context"),
    cluster: text("config_context_cluster"),
    user: text("config_context_auth_info"),
  };
  const files = kubeconfigPaths(given, rules, env)?.map((path) => resolve(directory, expandHome(path, env)));
  const host = text("host");
  const base = files ? readKubeconfig(files, choice) : host ? undefined : inClusterConnection(env);
  const server = host ?? base?.server;
  if (server === undefined) throw new UserError("it names none");

  const { data: exec } = execSchema.safeParse([given.exec].flat()[0]);
  const user: User = {
    token: text("token"),
    cert: text("client_certificate"),
    key: text("client_key"),
    username: text("username"),
    password: text("password"),
    exec: exec && {
      apiVersion: exec.api_version,
      command: exec.command,
      args: exec.args ?? [],
      env: exec.env ?? {},
      cwd: directory,
    },
  };
  const inheritedUser = user.token === undefined ? base?.user : { ...base?.user, tokenFile: undefined };
  return {
    server,
    ca: text("cluster_ca_certificate") ?? base?.ca,
    insecure: /^(1|t|true)$/i.test(text("insecure") ?? "") || base?.insecure,
    tlsServerName: text("tls_server_name") ?? base?.tlsServerName,
    proxyUrl: base?.proxyUrl ?? text("proxy_url"),
    disableCompression: base?.disableCompression,
    execConfig: base?.execConfig,
    user: { ...inheritedUser, ...Object.fromEntries(Object.entries(user).filter(([, value]) => value !== undefined)) },
  };
}
