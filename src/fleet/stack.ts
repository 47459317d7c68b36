import type { LocalBackend } from "../engine/local-backend.ts";
import type { Versions } from "../engine/versions/tools.ts";
import type { RemoteCopies } from "../ledger/records.ts";
import type { RolloutRules, Strictness } from "../ledger/strictness.ts";
import type { Settings } from "./settings/schema.ts";
import type { Unmatched } from "./settings/unmatched.ts";

/** A fleet as read from one revision or from the work tree. Plain data; paths are relative to the fleet's root. */
export interface Fleet {
  settings: Settings;
  /** In dependency order, ties broken by path. */
  stacks: Stack[];
  /** What a person should know, although it stops nothing. */
  warnings?: string[];
  /** Entries that match no stack and would have restricted an apply, if there are any. They are among the warnings too. */
  unmatched?: Unmatched[];
  /** The roots of other fleets below this one's, if there are any. */
  innerFleets?: string[];
  /** The modules that declare a backend, and so would be stacks if nothing called them, if there are any. */
  backendModules?: string[];
  remoteCopies?: RemoteCopies;
  /** For each glob input that is too wide to list in every stack, by its hash: the hash of each file in it. */
  scopes?: Record<string, Record<string, string>>;
}

export interface Stack {
  /** Its id: the key of its record and its claim, and its name in every command. */
  path: string;
  /** Where its root module or unit lies. `.` for a stack at the root. */
  directory: string;
  /** Its name, if it is one of its directory's deployments. */
  deployment?: string | undefined;
  /** For a deployment: whether its runs write files in the directory, so that no other can run there meanwhile. */
  writesInPlace?: boolean;
  /** A hash of where its state lies, if the files tell. */
  state?: string;
  /** The settings of its backend block, if that is a `local` one and they are known. */
  localBackend?: LocalBackend;
  kind: "terraform" | "terragrunt";
  dependencies: Dependency[];
  /** The units whose outputs it reads although they are excluded or outside the fleet, if there are any. */
  outsideUpstreams?: string[];
  settings: StackSettings;
  /** Stricter settings than the fleet has now, which count until the stack has converged. */
  kept?: KeptSettings;
  /** A hash of `inputs`. The upstream outputs that it consumes are known only from the ledger, and join it there. */
  fingerprint: string;
  /** A hash of the part that `init` depends on: backend, providers, module sources, lock file, generated files. */
  initFingerprint: string;
  /** Whether git tracks a `.terraform.lock.hcl` in the stack. */
  lockFile: boolean;
  /** Whether it may call a module from a registry or a URL. */
  downloadsModules?: boolean;
  /** The inputs that Terragrunt reads as configuration, if they are all known. */
  terragruntFiles?: string[];
  /** Set for a unit that `terragrunt run --all` would, or might, leave out. Its `settings.apply` is then `manual`. */
  leftOut?: true;
  /** What its files say of the programs that run it. */
  versions?: Versions | undefined;
  /** The copies that have to be generated before it runs, if there are any. */
  generation?: Generation[];
  /** The submodules that it reads from and that are not checked out, if there are any. */
  absentSubmodules?: string[];
  inputs: Input[];
  /** By source, the versions that it names. Stacks that raise one share a change, although each does so in its own file. */
  remoteModules?: Record<string, string>;
  /** Where an input could not be resolved, and what stands in for it. */
  widenings: Widening[];
  /** Why the stack cannot be read, with file and line. It then never runs, and never counts as converged. */
  error?: string;
}

/** What a run needs of one terragrunt.stack.hcl. */
export interface Generation {
  stackFile: string;
  /** The directory of every copy that the file describes. */
  places: string[];
  copies: GeneratedCopy[];
}

export interface GeneratedCopy {
  directory: string;
  /** The file's block that makes it, or the stack that it lies in: `unit.NAME` or `stack.NAME`. */
  block: string;
  /** Changes whenever one of its files would. */
  key: string;
  /** For a source outside the repository: the key under which it is kept, and once it has been fetched, its hash. */
  remote?: { key: string; fetched?: string };
}

interface KeptSettings {
  guard: Omit<Strictness, "apply" | "policies" | "rollouts">;
  /** Policy commands that the settings no longer name. */
  formerPolicies: string[];
  /** Waves and halts that it has to pass as well as the present ones. */
  formerRollouts: RolloutRules[];
  /** The mode that the settings give it now. Its `settings.apply` is the stricter one. */
  declared: StackSettings["apply"];
  reason: string;
}

export interface Dependency {
  path: string;
  /** The upstream outputs that the stack reads. None means order only. */
  consumes: string[] | "all";
  /** Whether Terragrunt would stand in `mock_outputs`: where real ones are missing, or always (`skip_outputs`). */
  mocks: "never" | "when-missing" | "always";
  /** Mocks that the stack reads and that Terragrunt merges into real outputs: an output's name, then the keys inside it. */
  merged?: string[][];
}

export interface Input {
  /** A file's path, a glob, or the name of a variable or setting. */
  name: string;
  kind: "hcl" | "data" | "glob" | "variable" | "settings";
  /**
   * Of the tokens for `hcl`, of the bytes for `data`, and `absent` for a file that does not exist. A `glob` is `present`
   * for a file that counts only by being there, or else covers many files at once.
   */
  hash: string;
  /** How the stack reaches it, for `explain`. */
  via: string;
}

export interface Widening {
  /** `file:line` of the expression. */
  at: string;
  reason: string;
  /** The directory or glob that counts in its place. */
  scope: string;
}

/** The `stacks:` entries that match one stack, merged. */
export interface StackSettings {
  engine?: string;
  /** A version or a constraint. */
  engineVersion?: string;
  apply: "auto" | "approve" | "manual";
  env: Record<string, string>;
  envFrom: Record<string, string>;
  hooks: { before: string[]; after: string[]; always: string[] };
  varFiles: string[];
  backendConfig: string[];
  workspace?: string;
  /** Absent for `hold`. */
  onDrift?: "hold" | "revert";
  /** Absent for `true`. */
  follow?: boolean;
  heal: boolean;
}
