import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { delimiter, dirname, join, resolve } from "node:path";
import { parseDocument } from "yaml";
import { z } from "zod";
import { messageOf, UserError } from "../base/errors.ts";
import { didYouMean } from "../base/suggest.ts";
import { dataOf } from "../base/yaml.ts";
import type { Connection, User } from "./connection.ts";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const EXEC_EXTENSION = "client.authentication.k8s.io/exec";

/** kubectl writes `null` and `""` for what is not set. */
const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined)
  .optional();
const listOf = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  z.preprocess((items) => items ?? [], z.array(item)).default([]);

const clusterSchema = z.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "tls-server-name": text,
  "proxy-url": text,
  "disable-compression": z.boolean().nullish(),
  extensions: listOf(z.object({ name: z.string(), extension: z.unknown().optional() })),
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  username: text,
  password: text,
  as: text,
  "as-uid": text,
  "as-groups": listOf(z.string()),
  "as-user-extra": z.record(z.string(), listOf(z.string())).nullish(),
  "auth-provider": z.object({ config: z.object({ "id-token": text }).nullish() }).nullish(),
  exec: z
    .object({
      apiVersion: z.string(),
      command: z.string(),
      args: listOf(z.string()),
      env: listOf(z.object({ name: z.string(), value: z.string() })),
      provideClusterInfo: z.boolean().optional(),
      installHint: text,
    })
    .nullish(),
});

const kubeconfigSchema = z.object({
  "current-context": text,
  clusters: listOf(z.object({ name: z.string(), cluster: clusterSchema })),
  users: listOf(z.object({ name: z.string(), user: userSchema.nullish() })),
  contexts: listOf(z.object({ name: z.string(), context: z.object({ cluster: text, user: text, namespace: text }) })),
});

type Kubeconfig = z.output<typeof kubeconfigSchema> & { dir: string };

/** Names that take the place of the current context's. */
export interface ContextChoice {
  context?: string | undefined;
  cluster?: string | undefined;
  user?: string | undefined;
}

/** The cluster that kubectl would use in this environment: `KUBECONFIG`, `~/.kube/config`, then the pod's own. */
export function findConnection(env: NodeJS.ProcessEnv, choice: ContextChoice = {}): Connection {
  const named = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const candidates = named.length === 0 && env.HOME ? [join(env.HOME, ".kube", "config")] : named;
  const files = candidates.filter((file) => existsSync(file));
  if (files.length > 0) return readKubeconfig(files, choice);
  if (named.length > 0) throw new UserError(`KUBECONFIG names ${named.join(", ")}, which does not exist`);
  const own = choice.context === undefined ? inClusterConnection(env) : undefined;
  if (own) return own;
  throw new UserError("no Kubernetes cluster is configured", {
    hint: "set KUBECONFIG, or run in a pod with a service account",
  });
}

/** The pod's own cluster and service account, if this is a pod. */
export function inClusterConnection(env: NodeJS.ProcessEnv): Connection | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(SERVICE_ACCOUNT, "token");
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    ca: read(join(SERVICE_ACCOUNT, "ca.crt")),
    namespace: read(join(SERVICE_ACCOUNT, "namespace")).trim(),
    user: { tokenFile },
    source: "in-cluster",
  };
}

/** Merges files as kubectl does: the first to define a name wins. */
export function readKubeconfig(files: readonly string[], choice: ContextChoice = {}): Connection {
  const configs = files.map(parseKubeconfig);
  const where = `kubeconfig ${files.join(", ")}`;
  function lookUp<T extends { name: string }>(
    what: string,
    name: string,
    of: (config: Kubeconfig) => T[],
  ): [T, string] {
    for (const config of configs) {
      const entry = of(config).find((item) => item.name === name);
      if (entry) return [entry, config.dir];
    }
    const names = configs.flatMap(of).map((item) => item.name);
    throw new UserError(`${where} has no ${what} named ${name}`, { hint: didYouMean(name, names) });
  }

  const current = choice.context ?? configs.find((config) => config["current-context"])?.["current-context"];
  const context = current === undefined ? {} : lookUp("context", current, (config) => config.contexts)[0].context;
  const clusterName = choice.cluster ?? context.cluster;
  if (clusterName === undefined) {
    throw new UserError(`${where} selects no cluster`, { hint: "choose one with: kubectl config use-context NAME" });
  }
  const [{ cluster }, clusterDir] = lookUp("cluster", clusterName, (config) => config.clusters);
  if (cluster.server === undefined) throw new UserError(`${where}: cluster ${clusterName} has no server`);
  const userName = choice.user ?? context.user;
  const [entry, userDir] = userName === undefined ? [] : lookUp("user", userName, (config) => config.users);
  return {
    server: cluster.server,
    ca: pem(cluster["certificate-authority-data"], cluster["certificate-authority"], clusterDir),
    insecure: cluster["insecure-skip-tls-verify"] ?? undefined,
    tlsServerName: cluster["tls-server-name"],
    proxyUrl: cluster["proxy-url"],
    disableCompression: cluster["disable-compression"] ?? undefined,
    execConfig: cluster.extensions.find(({ name }) => name === EXEC_EXTENSION)?.extension,
    namespace: context.namespace,
    user: entry?.user && userDir ? userOf(entry.user, userDir) : {},
    source: files,
  };
}

/** One for each context of a kubeconfig. */
export function connectionsIn(file: string): Connection[] {
  return parseKubeconfig(file).contexts.map(({ name }) => readKubeconfig([file], { context: name }));
}

function userOf(user: z.output<typeof userSchema>, dir: string): User {
  const { exec } = user;
  return {
    token: user.token ?? user["auth-provider"]?.config?.["id-token"],
    tokenFile: user.tokenFile && resolve(dir, user.tokenFile),
    cert: pem(user["client-certificate-data"], user["client-certificate"], dir),
    key: pem(user["client-key-data"], user["client-key"], dir),
    ...((user["auth-provider"] || user["client-certificate"]) && { readOnce: true }),
    username: user.username,
    password: user.password,
    impersonate:
      user.as === undefined
        ? undefined
        : { user: user.as, uid: user["as-uid"], groups: user["as-groups"], extra: user["as-user-extra"] ?? undefined },
    exec: exec
      ? {
          ...exec,
          command: exec.command.includes("/") ? resolve(dir, exec.command) : exec.command,
          env: Object.fromEntries(exec.env.map(({ name, value }) => [name, value])),
        }
      : undefined,
  };
}

function parseKubeconfig(file: string): Kubeconfig {
  const document = parseDocument(read(file));
  // The parser's own message quotes the source, which here holds credentials.
  const [error] = document.errors;
  if (error) throw new UserError(`${file}:${error.linePos?.[0].line ?? 1}: not valid YAML (${error.code})`);
  const data = dataOf(document);
  if (data === undefined) throw new UserError(`${file}: not valid YAML (BAD_ALIAS)`);
  const parsed = kubeconfigSchema.safeParse(data ?? {});
  if (parsed.success) return { ...parsed.data, dir: dirname(resolve(file)) };
  throw new UserError(`${file} is not a kubeconfig`, { hint: z.prettifyError(parsed.error) });
}

function pem(base64: string | undefined, file: string | undefined, dir: string): string | undefined {
  return base64 === undefined ? file && read(resolve(dir, file)) : Buffer.from(base64, "base64").toString();
}

function read(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (cause) {
    throw new UserError(`cannot read the cluster's configuration: ${messageOf(cause)}`, { cause });
  }
}
