/** The two ways in which the kubelet's stand-in starts a container. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { processTable } from "../src/base/process-table.ts";
import { type Cluster, clusterEnv, kubeconfigText } from "./cluster.ts";
import type { BuiltImage } from "./image.ts";
import { type Container, commandLineOf, POD_IP, type Pod, tokenOf } from "./kubelet-container.ts";
import type { Volumes } from "./kubelet-volumes.ts";

interface Launch {
  cluster: Cluster;
  pod: Pod;
  container: Container;
  variables: NodeJS.ProcessEnv;
  volumes: Volumes;
  /** For the pod's own files. */
  directory: string;
}

export interface Runtime {
  prepare(launch: Launch): Promise<{ argv: string[]; env: NodeJS.ProcessEnv }>;
  /** The container's first process, given the one that was started. */
  firstProcess(started: number): number | undefined;
}

/**
 * Runs a container's command as a plain process, with `holdfast` in place of the image's program and the pod's token in
 * a kubeconfig. Nothing is mounted: a variable or argument that is a path in a volume is rewritten.
 */
export function processRuntime(holdfast: string[], env: NodeJS.ProcessEnv): Runtime {
  return {
    firstProcess: (started) => started,
    async prepare({ cluster, pod, container, variables, volumes, directory }) {
      const mounted = (text: string): string => {
        const mount = container.volumeMounts?.find(({ mountPath }) => `${text}/`.startsWith(`${mountPath}/`));
        return mount ? join(volumes[mount.name]?.path ?? "", text.slice(mount.mountPath.length)) : text;
      };
      const kubeconfig = join(directory, "kubeconfig");
      writeFileSync(kubeconfig, kubeconfigText({ ...cluster, token: await tokenOf(cluster, pod) }), { mode: 0o600 });
      const words = commandLineOf(container, { Entrypoint: ["holdfast"], Cmd: [] }, variables);
      const [program = "", ...args] = words[0] === "tini" ? words.slice(words.indexOf("--") + 1) : words;
      const own = Object.entries({ TMPDIR: "/tmp", ...variables }).map(([name, value]) => [name, mounted(value)]);
      return {
        argv: [...(program === "holdfast" ? holdfast : [program]), ...args.map(mounted)],
        env: { ...env, ...clusterEnv({ kubeconfig }), ...Object.fromEntries(own) },
      };
    },
  };
}

export interface ImageRuntimeOptions {
  /** The path of bubblewrap, 0.11 or later. */
  bwrap: string;
  /** What the lab adds to every container: variables, and read-only files by their path in it. */
  env: NodeJS.ProcessEnv;
  files: Record<string, string>;
}

/**
 * Runs every container from `image`, with its own files, process ids and host name, and the machine's network. It needs
 * root: in a user namespace, root's files would seem to belong to the container's user.
 */
export function imageRuntime(image: BuiltImage, lab: ImageRuntimeOptions): Runtime {
  return {
    firstProcess: (started) => processTable().find(({ parent }) => parent === started)?.pid,
    async prepare(launch) {
      const { cluster, pod, container, variables } = launch;
      const { hostname, port } = new URL(cluster.server);
      const { uid, gid, home } = userOf(image, launch);
      const groups = [gid, pod.spec.securityContext?.fsGroup ?? gid];
      const argv = [
        [lab.bwrap, "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--as-pid-1", "--die-with-parent"],
        ["--hostname", pod.metadata.name, "--overlay-src", image.root, "--tmp-overlay", "/"],
        ["--proc", "/proc", "--dev", "/dev", "--chdir", image.config.WorkingDir],
        ...Object.entries(lab.files).map(([path, source]) => mountOptions(source, path, true)),
        ...mountsOf(launch),
        container.securityContext?.readOnlyRootFilesystem ? ["--remount-ro", "/"] : [],
        ["setpriv", `--reuid=${uid}`, `--regid=${gid}`, `--groups=${groups}`, "--inh-caps=-all", "--pdeathsig=keep"],
        commandLineOf(container, image.config, variables),
      ].flat();
      const env = {
        ...Object.fromEntries(image.config.Env.map((entry) => entry.split(/=(.*)/s))),
        HOME: home,
        HOSTNAME: pod.metadata.name,
        KUBERNETES_SERVICE_HOST: hostname,
        KUBERNETES_SERVICE_PORT: port,
        ...lab.env,
        ...variables,
      };
      return { argv, env };
    },
  };
}

/** As containerd has it: a user that is given without a group gets the one in the image's /etc/passwd, or else root's. */
function userOf({ root, config }: BuiltImage, { pod, container }: Launch): Record<"uid" | "gid" | "home", string> {
  const { runAsUser, runAsGroup } = { ...pod.spec.securityContext, ...container.securityContext };
  const [uid = "0", ownGroup] = runAsUser === undefined ? config.User.split(":") : [String(runAsUser)];
  const accounts = readFileSync(join(root, "etc/passwd"), "utf8").split("\n");
  const [, , , gid = "0", , home = "/"] = accounts.map((line) => line.split(":")).find(([, , id]) => id === uid) ?? [];
  return { uid, gid: String(runAsGroup ?? ownGroup ?? gid), home };
}

function mountsOf({ pod, container, volumes, directory }: Launch): string[][] {
  const [hosts, resolver] = [join(directory, "hosts"), join(directory, "resolv.conf")];
  writeFileSync(resolver, "");
  writeFileSync(hosts, `${POD_IP} localhost ${pod.metadata.name}\n`);
  const outerFirst = (container.volumeMounts ?? []).toSorted((a, b) => a.mountPath.length - b.mountPath.length);
  return [
    mountOptions(hosts, "/etc/hosts", true),
    mountOptions(resolver, "/etc/resolv.conf", true),
    ...outerFirst.map(({ name, mountPath, subPath = "", readOnly }) => {
      const { path = "", readOnly: always = false } = volumes[name] ?? {};
      // /var/run is an absolute link, which bubblewrap would follow out of the image.
      return mountOptions(join(path, subPath), mountPath.replace(/^\/var\/run\//, "/run/"), readOnly || always);
    }),
  ];
}

/** Left to itself, bubblewrap makes a mount point's parents for root alone. */
function mountOptions(source: string, path: string, readOnly: boolean): string[] {
  return ["--dir", join(path, ".."), readOnly ? "--ro-bind" : "--bind", source, path];
}
