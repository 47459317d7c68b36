/** Where a cluster is and who we are there. Plain data that holds secrets: never store or print it. */
export interface Connection {
  /** A URL, which may have a path. */
  server: string;
  /** PEM. */
  ca?: string | undefined;
  insecure?: boolean | undefined;
  tlsServerName?: string | undefined;
  /** Takes the place of `HTTPS_PROXY` and `NO_PROXY`. */
  proxyUrl?: string | undefined;
  /** Only passed on to an exec plugin: this client asks for no compression. */
  disableCompression?: boolean | undefined;
  /** The cluster's extension for exec plugins, which is passed on as it is. */
  execConfig?: unknown;
  /** The context's namespace, or the pod's. */
  namespace?: string | undefined;
  user: User;
  /** The kubeconfig files that it came from, or `in-cluster`. Absent if it was given directly. */
  source?: readonly string[] | "in-cluster" | undefined;
}

export interface User {
  token?: string | undefined;
  /** Read at each request, because a pod's token is rotated. */
  tokenFile?: string | undefined;
  /** PEM. */
  cert?: string | undefined;
  key?: string | undefined;
  username?: string | undefined;
  password?: string | undefined;
  exec?: ExecPlugin | undefined;
  /** Its credential is one that client-go reads once for a whole process: an auth provider's, or a certificate file. */
  readOnce?: true | undefined;
  impersonate?: Impersonation | undefined;
}

export interface Impersonation {
  user: string;
  uid?: string | undefined;
  groups: string[];
  extra?: Record<string, string[]> | undefined;
}

/** A command that prints an `ExecCredential`. */
export interface ExecPlugin {
  apiVersion: string;
  command: string;
  args: string[];
  env: Record<string, string>;
  provideClusterInfo?: boolean | undefined;
  installHint?: string | undefined;
  cwd?: string | undefined;
}
