/** Runs the worker under bubblewrap: with its own user, process, mount and network namespaces. */
import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { mkdir, readdir, readFile, rmdir, writeFile } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { ifMissing, messageOf, UserError } from "../../../base/errors.ts";
import { which } from "../../../engine/binary.ts";
import { providerInstallation } from "../../../engine/providers/installation.ts";
import { isWithin } from "../../../git/tree.ts";
import { HOW_TO_ISOLATE, type Host, type Isolation } from "./isolation.ts";
import {
  askWorker,
  holdfastCommand,
  MAX_LOCAL_BYTES,
  newScratch,
  type Program,
  scratchParent,
} from "./local-worker.ts";
import { loopbackPortsIn } from "./loopback.ts";
import { withNetwork } from "./network.ts";
import { type BubblewrapOptions, PLAN_VARIABLE } from "./options.ts";
import { holdfastPaths, mirrorPaths, programPaths, SYSTEM_PATHS } from "./readable-paths.ts";
import { refuseKubeconfig } from "./rights.ts";

const NAMESPACES = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL"];
/** When memory runs out, the kernel then kills a plan, and not the daemon or an apply. */
const FIRST_TO_GO = ["/bin/sh", "-c", 'echo 1000 > /proc/self/oom_score_adj; exec "$@"', "sh"];
const LIFETIME = ["--new-session", "--die-with-parent"];
/** Where the worker has its scratch directory. */
const SCRATCH = "/plan";
const ENGINE_CONFIG = "engine.tfrc";
const COMMAND_MS = 5 * 60_000;

/** The daemon's variables that say where things are, and hold no credential. */
const INHERITED = new RegExp(
  `^(${[
    "PATH|LANG|LC_\\w+|TZ|GOGC|CHECKPOINT_DISABLE|TENV_ROOT|(MISE|ASDF)_DATA_DIR|XDG_DATA_HOME",
    "VAULT_(ADDR|NAMESPACE)|AWS_(DEFAULT_)?REGION|AWS_EC2_METADATA_DISABLED",
    "(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy",
  ].join("|")})$`,
);
/** These are inherited too, with the certificates that they name. */
const AUTHORITIES = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "VAULT_CACERT"];

interface Mount {
  flag: "--bind" | "--ro-bind";
  from: string;
  to: string;
}

export function bubblewrap(options: BubblewrapOptions, host: Host): Isolation {
  const sandbox = new Sandbox(options, host);
  return {
    description: "pull requests are planned under bubblewrap",
    maxBytes: MAX_LOCAL_BYTES,
    credentialsAdvice:
      `Give the daemon \`--plan-kubeconfig FILE\` for a cluster, \`${PLAN_VARIABLE}NAME=VALUE\` for a variable, ` +
      "`--plan-files PATH` for a file or a program, or `--plan-ports PORT` for a server on its loopback.",
    provides: (variable) => variable in sandbox.env,
    reads: (file) => [...SYSTEM_PATHS, ...options.readable].some((path) => isWithin(path, file)),
    async check() {
      await sandbox.probe();
      for (const file of sandbox.kubeconfigs()) await refuseKubeconfig(file, host);
    },
    run: (order, archive, watch) =>
      sandbox.use([...holdfastCommand(), "review-worker", SCRATCH], (worker) =>
        askWorker(worker, order, archive, watch),
      ),
  };
}

class Sandbox {
  /** Bubblewrap itself gets no more than this, since its first process shows its own environment in `/proc`. */
  readonly env: NodeJS.ProcessEnv;
  readonly #options: BubblewrapOptions;
  readonly #host: Host;
  /** An empty directory at the path of the daemon's home, so that `~/…` finds what is made readable there. */
  readonly #home: string;
  /** Worked out at the first use. Each pull request has a sandbox of its own. */
  #mounts: Mount[] | undefined;

  constructor(options: BubblewrapOptions, host: Host) {
    this.#options = options;
    this.#host = host;
    const home = resolve("/", host.env.HOME ?? "");
    this.#home = home === "/" || !existsSync(home) || SYSTEM_PATHS.includes(home) ? "/home/plan" : home;
    const inherited = Object.entries(host.env).filter(
      // A proxy's address may have a password in it.
      ([name, value]) => AUTHORITIES.includes(name) || (INHERITED.test(name) && !/(:\/\/|^)[^/]*@/.test(value ?? "")),
    );
    const kubeconfig = options.kubeconfig && this.#usualKubeconfig;
    this.env = {
      ...Object.fromEntries(inherited),
      HOME: this.#home,
      ...(providerInstallation(host.env).config && { TF_CLI_CONFIG_FILE: join(SCRATCH, ENGINE_CONFIG) }),
      ...(kubeconfig && { KUBECONFIG: kubeconfig, KUBE_CONFIG_PATH: kubeconfig }),
      ...options.env,
    };
  }

  /** Being installed is not enough: a container or the kernel may forbid its namespaces. */
  async probe(): Promise<void> {
    const { kubeconfig, readable } = this.#options;
    const missing = [...readable, ...(kubeconfig ? [kubeconfig] : [])].find((path) => !existsSync(path));
    if (missing) throw new UserError(`${missing}, which --plan-files or --plan-kubeconfig names, does not exist`);
    await this.use(["/bin/sh", "-c", 'git --version && "$@" --version', "sh", ...holdfastCommand()], execute);
  }

  /** Those that a plan would find by itself, by their paths on this machine. */
  kubeconfigs(): string[] {
    const { kubeconfig, env, readable } = this.#options;
    const named = [env.KUBECONFIG, env.KUBE_CONFIG_PATH, env.KUBE_CONFIG_PATHS].flatMap(
      (paths) => paths?.split(delimiter) ?? [],
    );
    const others = [...named, this.#usualKubeconfig].filter(
      (file) => readable.some((path) => isWithin(path, file)) && existsSync(file),
    );
    return [...new Set([...(kubeconfig ? [kubeconfig] : []), ...others])];
  }

  /** Each use has a new scratch directory, which is all that it can write. */
  async use<Result>(command: string[], work: (program: Program) => Promise<Result>): Promise<Result> {
    const readable = this.#mounts ?? this.#readable();
    // With nothing to write to, a failure is bubblewrap's own, and no directory is left that it would have to empty.
    if (!this.#mounts) await execute(this.#program(readable, ["/bin/sh", "-c", ":"]));
    this.#mounts = readable;
    if (this.#host.data !== undefined) await this.#removeLeftovers(readable);
    const scratch = await newScratch(this.#host);
    try {
      for (const name of ["home", "tmp"]) await mkdir(join(scratch, name));
      await writeFile(join(scratch, ENGINE_CONFIG), providerInstallation(this.#host.env).config ?? "");
      const { kubeconfig } = this.#options;
      const own: Mount[] = [
        { flag: "--bind", from: scratch, to: SCRATCH },
        { flag: "--bind", from: join(scratch, "tmp"), to: "/tmp" },
        { flag: "--bind", from: join(scratch, "home"), to: this.#home },
        { flag: "--ro-bind", from: join(scratch, "resolv.conf"), to: "/etc/resolv.conf" },
        ...(kubeconfig ? [{ flag: "--ro-bind" as const, from: kubeconfig, to: this.#usualKubeconfig }] : []),
      ];
      return await withNetwork(await this.#ports(), this.#host.env, async ({ enter, resolvConf }) => {
        await writeFile(join(scratch, "resolv.conf"), resolvConf);
        // The network that bubblewrap shares is the one just entered, where the daemon's user is root.
        const flags = ["--share-net", "--uid", String(process.getuid?.()), "--gid", String(process.getgid?.())];
        const { argv, env } = this.#program([...own, ...readable], command, flags);
        return work({ argv: [...FIRST_TO_GO, ...enter, ...argv], env });
      });
    } finally {
      // What stays is removed before the next use.
      await this.#remove(scratch, readable).catch(() => undefined);
    }
  }

  get #usualKubeconfig(): string {
    return join(this.#home, ".kube", "config");
  }

  async #ports(): Promise<number[]> {
    const kubeconfigs = await Promise.all(this.kubeconfigs().map((file) => readFile(file, "utf8")));
    const mirrors = providerInstallation(this.#host.env).config ?? "";
    const hosts = (await readFile("/etc/hosts", "utf8").catch(ifMissing)) ?? "";
    return [...new Set([...this.#options.ports, ...loopbackPortsIn(this.env, [...kubeconfigs, mirrors], hosts)])];
  }

  #readable(): Mount[] {
    const { env, data } = this.#host;
    const listed = [
      ...holdfastPaths(),
      ...programPaths(this.#host),
      ...providerInstallation(env).mirrors.flatMap(mirrorPaths),
      ...AUTHORITIES.flatMap((name) => env[name]?.split(delimiter) ?? []),
      ...this.#options.readable,
    ];
    // A link's target is listed too, for a link that lies in a folder which is mounted whole.
    const withTargets = (paths: string[]): string[] =>
      paths.filter((path) => existsSync(path)).flatMap((path) => [resolve(path), realpathSync(path)]);
    const [system, others] = [withTargets(SYSTEM_PATHS), withTargets(listed)];
    const paths = [...new Set([...system, ...others])];
    const exposing =
      paths.find((path) => data !== undefined && (isWithin(path, data) || isWithin(data, path))) ??
      others.find((path) => isWithin(path, this.#home) || isWithin("/proc", path));
    if (exposing === undefined) return paths.map((path) => ({ flag: "--ro-bind", from: path, to: path }));
    throw new UserError(`plans would be able to read ${exposing}, and with it the daemon's data, home or processes`, {
      hint: "Name single files in --plan-files, and keep --data apart from programs and mirrors.",
    });
  }

  #program(mounts: Mount[], command: string[], flags: string[] = []): Program {
    const bwrap = which("bwrap", this.#host.env, "/");
    if (!bwrap) throw new UserError("bubblewrap (bwrap) is not on PATH", { hint: HOW_TO_ISOLATE });
    const made: Mount[] = [];
    for (const mount of mounts.toSorted((a, b) => a.to.length - b.to.length)) {
      const outer = made.findLast(({ to }) => isWithin(to, mount.to));
      const isThere = outer?.flag === "--ro-bind" && mount.from === mount.to;
      if (!isThere) made.push(mount);
    }
    const files = ["--proc", "/proc", "--dev", "/dev", ...made.flatMap(({ flag, from, to }) => [flag, from, to])];
    return {
      argv: [bwrap, ...NAMESPACES, ...flags, ...LIFETIME, ...files, "--chdir", "/", "--", ...command],
      env: this.env,
    };
  }

  async #removeLeftovers(readable: Mount[]): Promise<void> {
    const parent = scratchParent(this.#host);
    for (const name of (await readdir(parent).catch(ifMissing)) ?? []) await this.#remove(join(parent, name), readable);
  }

  /** It is emptied in a sandbox too, where a link that a plan has left leads to nothing of the daemon's. */
  async #remove(scratch: string, readable: Mount[]): Promise<void> {
    const empty = `chmod -R u+rwX ${SCRATCH}; rm -rf ${SCRATCH}/* ${SCRATCH}/.[!.]* ${SCRATCH}/..?*`;
    await execute(
      this.#program([{ flag: "--bind", from: scratch, to: SCRATCH }, ...readable], ["/bin/sh", "-c", empty]),
    );
    await rmdir(scratch);
  }
}

async function execute({ argv: [program = "", ...args], env }: Program): Promise<void> {
  await promisify(execFile)(program, args, { cwd: "/", env, timeout: COMMAND_MS }).catch(
    (cause: { stderr?: string }) => {
      const said = cause.stderr?.trim().slice(-500) || messageOf(cause);
      throw new UserError(`bubblewrap does not work here: ${said}`, { hint: HOW_TO_ISOLATE, cause });
    },
  );
}
